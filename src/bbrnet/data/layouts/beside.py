"""Masks beside their images: `x.png` with `x_mask.png`, or DICOM images with their Segmentations."""

from pathlib import Path

from bbrnet.data.case import Found
from bbrnet.data.layouts.pairing import image_name, key, named_images, pair
from bbrnet.data.layouts.segments import DicomIndex
from bbrnet.data.readers import file_kind


def find(folder: Path) -> Found | None:
    found, files = Found("masks beside images"), named_images(folder)
    dicom = DicomIndex(files, found)
    endings = {path: name for path, name in files.items() if image_name(name) != name}
    # `liver_tumor.png` is an image if `liver_tumor_mask.png` is there.
    drawn = {key(image_name(name)) for name in endings.values()}
    masks = {path: name for path, name in endings.items() if key(name) not in drawn}
    masks |= {path: files[path] for path in dicom.sources}
    masks |= _named_like_dicom(files, dicom)
    if not masks:
        return None
    pair(found, {path: name for path, name in files.items() if path not in masks}, masks, dicom)
    return found


def _named_like_dicom(files: dict[Path, str], dicom: DicomIndex) -> dict[Path, str]:
    """`x.nii.gz` or `x.nrrd` beside `x.dcm` is its mask."""
    names = {files[path] for paths in dicom.images.values() for path in paths}
    return {path: name for path, name in files.items() if name in names and file_kind(path) in ("nifti", "itk")}
