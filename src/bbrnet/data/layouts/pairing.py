"""Pair images with their masks: by name, or by the image that a DICOM Segmentation refers to."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from bbrnet.data.case import Case, Found, Source
from bbrnet.data.layouts.segments import DicomIndex
from bbrnet.data.readers import find_images, stem
from bbrnet.data.splits import split_by_folders

_ENDING = re.compile(r"[_. -](?:mask|gt|tumou?r|other(?=\d)|label|seg|segmentation)(?P<number>[_ -]?\d+)?$", re.I)


def named_images(folder: Path, prefix: str = "") -> dict[Path, str]:
    """Every image below a folder, with its path from there and no extension."""
    depth = len(folder.parts)
    return {path: prefix + "/".join((*path.parts[depth:-1], stem(path))) for path in find_images(folder)}


def key(name: str) -> str:
    """Names match as they do on Windows and macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def image_name(mask_name: str) -> str:
    """`x` for `x_mask`, `x_gt` and `x_mask_1`. Any other name is returned as it is."""
    return _ENDING.sub("", mask_name)


def pair(found: Found, images: Mapping[Path, str], masks: Mapping[Path, str], dicom: DicomIndex) -> None:
    """Add a case for each image, and a problem for each file that has no partner."""
    by_name: dict[str, Path] = {}
    for path, name in images.items():
        if (first := by_name.setdefault(key(name), path)) != path:
            found.complain(path, f"has the same name as {first.name}. Keep one of them, or rename it and its mask.")
    by_name = {re.sub(r"[_-](image|img)$", "", name): path for name, path in by_name.items()} | by_name
    drawn: defaultdict[Path, list[Path]] = defaultdict(list)
    for path, name in masks.items():
        named = by_name.get(key(name)) or by_name.get(key(image_name(name)))
        owners = dicom.drawn_on(path) or ([named] if named else [])
        if not owners and path not in dicom.unreadable:
            found.complain(path, "is a mask whose image is missing. Add the image under the same name, or remove it.")
        for image in owners:
            drawn[image].append(path)
    stems = Counter(name.rpartition("/")[2] for name in images.values())
    for image, name in images.items():
        if image in dicom.unreadable or (by_name[key(name)] != image and image not in drawn):
            continue
        if _masks_fit(found, image, drawn[image], dicom):
            *folders, short = name.split("/")
            split = split_by_folders(folders)
            source = Source(image, tuple(drawn[image]))
            found.cases.append(Case(short if stems[short] == 1 else name, source, dicom.patients.get(image, ""), split))


def _masks_fit(found: Found, image: Path, masks: list[Path], dicom: DicomIndex) -> bool:
    """Further lesions are numbered. Two masks that are not may be two people's opinions."""
    whole = [path for path in masks if path not in dicom.sources and not _is_numbered(path)]
    if not masks:
        found.complain(image, "has no mask. Add one with its name (all black if nothing is there), or remove it.")
    elif len(whole) > 1:
        found.complain(image, f"has two masks, {whole[0].name} and {whole[1].name}. Keep one of them.")
    return bool(masks) and len(whole) < 2


def _is_numbered(path: Path) -> bool:
    return bool((ending := _ENDING.search(stem(path))) and ending["number"])
