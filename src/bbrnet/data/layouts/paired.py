"""Our own layout: `images/` and `masks/`, at the top or in a folder for each split."""

from pathlib import Path

from bbrnet.data.case import Found, some
from bbrnet.data.folders import child, subfolders
from bbrnet.data.layouts.pairing import named_images, pair
from bbrnet.data.layouts.segments import DicomIndex
from bbrnet.data.lost_splits import looks_held_out
from bbrnet.data.readers import OTHER_FORMAT, OTHER_MEDIA, find_files, stem
from bbrnet.data.splits import parse_split

_OTHER_IMAGES = (*OTHER_MEDIA, ".npy", ".npz", ".mat", ".h5")


def find(folder: Path) -> Found | None:
    roots = {"": folder} if _halves(folder) else {f"{s.name}/": s for s in subfolders(folder) if parse_split(s.name)}
    parts = {prefix: halves for prefix, root in roots.items() if (halves := _halves(root))}
    if not parts:
        return None
    found = Found("images and masks")
    others = [
        f"{s.name}/" for s in subfolders(folder) if "" not in parts or parse_split(s.name) or looks_held_out(s.name)
    ]
    if unread := [name for name in others if name not in parts]:
        found.notes.append(
            f"Nothing is read from {some(unread)}. Cases go in images/ and masks/, either at the top or in "
            "each of train/, val/ and test/."
        )
    images: dict[Path, str] = {}
    masks: dict[Path, str] = {}
    for prefix, (image_folder, mask_folder) in parts.items():
        images |= named_images(image_folder, prefix)
        masks |= named_images(mask_folder, prefix)
        for path in (*_unreadable(image_folder), *_unreadable(mask_folder)):
            found.complain(path, OTHER_FORMAT)
    dicom = DicomIndex([*images, *masks], found)
    masks |= {path: images.pop(path) for path in dicom.sources if path in images}
    pair(found, images, masks, dicom)
    return found


def _unreadable(folder: Path) -> list[Path]:
    """Images of other formats that have no readable copy beside them. Their cases would be lost."""
    files = find_files(folder)
    others = [path for path in files if path.suffix.lower() in _OTHER_IMAGES]
    converted = {path.parent / stem(path) for path in files} if others else set()
    return [path for path in others if path.with_suffix("") not in converted]


def _halves(folder: Path) -> tuple[Path, Path] | None:
    images, masks = child(folder, "images", "image", "imgs"), child(folder, "masks", "mask", "labels")
    return (images, masks) if images and masks and images.is_dir() and masks.is_dir() else None
