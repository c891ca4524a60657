"""Open any supported file as a Clip. A format's library loads when its first file is opened."""

import os
from pathlib import Path
from pkgutil import resolve_name

from bbrnet.data.problems import FileError, reading
from bbrnet.data.readers.clip import Clip

__all__ = ["Clip", "file_kind", "find_images", "open_image", "stem"]

_KINDS = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"), "picture"),
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    **dict.fromkeys((".mhd", ".mha", ".nrrd", ".nhdr"), "itk"),
    **dict.fromkeys((".dcm", ".dicom"), "dicom"),
    **dict.fromkeys((".avi", ".mp4", ".mov"), "video"),
}
OTHER_MEDIA = (
    *(".gif", ".webp", ".heic", ".heif", ".avif", ".jfif", ".jp2", ".pgm", ".ppm"),
    *(".wmv", ".mkv", ".webm", ".mpg", ".mpeg", ".m4v", ".flv"),
)
"""Pictures and videos that cannot be read, and that would be missed if they were passed over."""
OTHER_FORMAT = f"is not of a format that can be read. Save it as one of {', '.join(_KINDS)}."
_NEVER_DICOM = (".raw", ".zraw", ".cfg", ".txt", ".csv", ".json", ".toml", ".md", "dicomdir")


def _suffix(name: str) -> str:
    lower = name.lower()
    suffix = ".nii.gz" if lower.endswith(".nii.gz") else lower[lower.rfind(".") :]
    return suffix if suffix in _KINDS else ""


def stem(path: Path | str) -> str:
    """The file's name without its format's extension. The dots in a DICOM UID stay."""
    name = path if isinstance(path, str) else path.name
    return name[: len(name) - len(_suffix(name))]


def file_kind(path: Path) -> str | None:
    """`picture`, `nifti`, `itk`, `dicom` or `video`. DICOM is known by its content too: it often has no extension."""
    if suffix := _suffix(path.name):
        return _KINDS[suffix]
    if path.name.lower().endswith(_NEVER_DICOM) or not path.is_file():
        return None
    with reading(path), path.open("rb") as file:
        return "dicom" if file.read(132)[128:] == b"DICM" else None


def is_litter(name: str) -> bool:
    """Whether a file or folder was left by an operating system or an editor."""
    return name.startswith((".", "~$")) or name.lower() in ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


def find_images(folder: Path | str) -> list[Path]:
    """Every image in and below a folder, sorted."""
    return [path for path in find_files(Path(folder)) if file_kind(path)]


def find_files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Every file in and below a folder, sorted. Links are followed, but never in a circle."""
    if (real := folder.resolve()) in above:
        return []
    with reading(folder):
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    found = []
    for entry in entries:
        if is_litter(entry.name):
            continue
        path = folder / entry.name
        found += find_files(path, (*above, real)) if entry.is_dir() else [path]
    return found


def open_image(path: Path | str) -> Clip:
    """Read a file's header and check it against the limits. Raises InputError."""
    path = Path(path)
    with reading(path):
        if path.is_dir():
            raise FileError(path, "is a folder. Give one image file.")
        if not path.is_file():
            raise FileNotFoundError(path)
        if (kind := file_kind(path)) is None:
            raise FileError(path, OTHER_FORMAT)
        return resolve_name(f"{__name__}.{kind}:{kind.capitalize()}")(path)
