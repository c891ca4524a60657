"""DICOM Segmentation objects that refer to their source."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom.sr.coding import Code
from pydicom.uid import UltrasoundImageStorage, generate_uid

from bbrnet.data.problems import FileError, reading
from bbrnet.data.readers import Clip
from bbrnet.data.readers.dicom import read_dataset
from bbrnet.data.readers.segmentation import SNOMED
from bbrnet.data.writers import Maker, Write, ending, frame_path

_SOFTWARE = version("bbrnet")
_SNOMED = {name: code for code, name in SNOMED.items()}
_ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
_ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_TISSUE = Code("85756007", "SCT", "Tissue")
_LESION = Code("52988006", "SCT", "Lesion")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")

_REFERENCES = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
# The standard lets these be empty, and anonymisers often remove them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


@contextmanager
def write_labels(clip: Clip, base: Path, maker: Maker) -> Iterator[Write]:
    """One object for a still, or for slices that have places in the patient; one for each frame of a cine."""
    source = _read_source(clip.path)
    if highdicom.spatial.get_image_coordinate_system(source):
        slices: list[np.ndarray] = []
        yield slices.append
        _segmentation(source, np.stack(slices), maker, clip).save_as(ending(base, ".dcm"))
        return
    # highdicom takes no cine that lacks a frame of reference, so each frame passes for a still until it is encoded.
    kind, source.SOPClassUID = source.SOPClassUID, UltrasoundImageStorage
    source.pop("NumberOfFrames", None)
    places = count()

    def write(labels: np.ndarray) -> None:
        place = next(places)
        segmentation = _segmentation(source, labels, maker, clip)
        segmentation.InstanceNumber = place + 1
        _refer(segmentation, kind, place + 1 if clip.count > 1 else None)
        segmentation.save_as(frame_path(base, ".dcm", place, clip.count))

    yield write


def _read_source(path: Path) -> pydicom.Dataset:
    with reading(path):
        source = read_dataset(path)
        source.decode()
    if missing := [name for name in _REFERENCES if not source.get(name)]:
        raise FileError(path, f"has no {missing[0]}, so no segmentation can refer to it. Export it with its UIDs.")
    for name in _MAY_BE_EMPTY:
        source.setdefault(name)
    source.setdefault("Modality", "OT")
    # highdicom cannot read back a Segmentation that has a spacing and no thickness.
    source.SliceThickness = source.get("SliceThickness") or 1
    # Old scanners write 1997.04.24 and 14:04:38.
    for name, separator in (("PatientBirthDate", "."), ("StudyDate", "."), ("StudyTime", ":")):
        source[name].value = str(source[name].value or "").replace(separator, "")
    return source


def _segmentation(source: pydicom.Dataset, labels: np.ndarray, maker: Maker, clip: Clip) -> pydicom.Dataset:
    # A cine's frames share a series of their own; stills share one with the others of their source series.
    series = source.SeriesInstanceUID if clip.count == 1 else source.SOPInstanceUID
    try:
        # highdicom warns of the source's own flaws, such as a name of one word, once a frame.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return highdicom.seg.Segmentation(
                source_images=[source],
                pixel_array=labels,
                segmentation_type="BINARY",
                segment_descriptions=[_segment(number, maker) for number in range(1, len(maker.structures) + 1)],
                series_instance_uid=generate_uid(entropy_srcs=[maker.run, series]),
                series_number=9000,
                sop_instance_uid=highdicom.UID(),
                instance_number=1,
                manufacturer="bbrnet",
                manufacturer_model_name="bbrnet",
                software_versions=_SOFTWARE,
                device_serial_number="none",
                series_description="Research only: bbrnet segmentation",
                specific_character_set="ISO_IR 192",
                omit_empty_frames=False,
            )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        message = f"has a header that no DICOM Segmentation can be built on ({error}). Export it again, or as NIfTI."
        raise FileError(clip.path, message) from error


def _refer(segmentation: pydicom.Dataset, kind: str, frame: int | None) -> None:
    """Give every reference to the source its true class, and its frame, counted from 1."""
    segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence[0].ReferencedSOPClassUID = kind
    groups = segmentation.PerFrameFunctionalGroupsSequence
    for holder in (segmentation, *(group.DerivationImageSequence[0] for group in groups)):
        holder.SourceImageSequence[0].ReferencedSOPClassUID = kind
        if frame:
            holder.SourceImageSequence[0].ReferencedFrameNumber = frame


def _segment(number: int, maker: Maker) -> highdicom.seg.SegmentDescription:
    name = maker.structures[number - 1][:64]
    meaning = name.replace("_", " ").capitalize()
    if name in _SNOMED:
        category, kind = _ANATOMY, Code(_SNOMED[name], "SCT", meaning)
    else:
        category, kind = (_ABNORMAL, _LESION) if name == "lesion" else (_TISSUE, Code(name, "99BBRNET", meaning))
    algorithm = highdicom.AlgorithmIdentificationSequence("bbrnet", _ARTIFICIAL_INTELLIGENCE, str(maker.version))
    return highdicom.seg.SegmentDescription(number, name, category, kind, "AUTOMATIC", algorithm)
