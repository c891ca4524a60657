"""DICOM Segmentation: which image and frames it is drawn on, and what its segments are."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pydicom

from bbrnet.data.folders import stamp
from bbrnet.data.legend import canonical
from bbrnet.data.problems import FileError, reading
from bbrnet.data.readers.clip import Clip
from bbrnet.data.readers.dicom import Dicom
from bbrnet.data.smoothing import Runs, runs_of

SNOMED = {
    "87878005": "left_ventricle",
    "49848007": "myocardium",
    "82471001": "left_atrium",
    "53085002": "right_ventricle",
    "73829009": "right_atrium",
}


def is_segmentation(header: pydicom.Dataset) -> bool:
    return "SegmentSequence" in header


def segment_names(header: pydicom.Dataset) -> dict[int, str]:
    """Each segment's structure: by its SNOMED CT code where that tells it from the others, else by its label."""
    segments = [segment for segment in header.SegmentSequence if segment.SegmentNumber > 0]
    codes = [(segment.get("SegmentedPropertyTypeCodeSequence") or [{}])[0].get("CodeValue") for segment in segments]
    names = {}
    for segment, code in zip(segments, codes, strict=True):
        label = canonical(segment.get("SegmentLabel") or "") or f"segment_{segment.SegmentNumber}"
        by_code = code in SNOMED and codes.count(code) == 1 and label not in SNOMED.values()
        names[int(segment.SegmentNumber)] = SNOMED[code] if by_code else label
    return names


def source_images(header: pydicom.Dataset) -> set[str]:
    """The SOP Instance UIDs of the images that it is drawn on."""
    items = [*header.get("SourceImageSequence", []), *(_source(header, group) for group in _groups(header))]
    for series in header.get("ReferencedSeriesSequence", []):
        items += series.get("ReferencedInstanceSequence", [])
    return {str(uid) for item in items if (uid := item.get("ReferencedSOPInstanceUID"))}


def read_segments(mask: Dicom, image: Clip, values: Mapping[str, int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each of a Segmentation's planes that lies on `image`, with that image's frame number."""
    with reading(mask.path):
        header = mask.header
        names = segment_names(header)
        if unknown := [name for name in names.values() if name not in values]:
            raise FileError(mask.path, f"has the segment {unknown[0]}, which has no value. Name it in site.toml.")
        table = np.zeros(max(names) + 1, np.int32)
        table[list(names)] = [values[name] for name in names.values()]
        planes = _planes(mask.path, stamp(mask.path))
        uids = ("", image.header.get("SOPInstanceUID")) if isinstance(image, Dicom) else planes
        for source, runs in chain.from_iterable(planes.get(uid, ()) for uid in dict.fromkeys(uids)):
            yield _place(mask.path, source, image.count), table[np.repeat(*runs)].reshape(mask.shape)


@lru_cache(maxsize=8)
def _planes(path: Path, _stamp: tuple[int, ...]) -> dict[str, list[tuple[pydicom.Dataset, Runs]]]:
    """Each plane's reference and segment numbers, by its image's UID, or under "" if all lie on one image.

    They are kept because each slice of a series is a case of its own, and asks for the same file.
    """
    mask = Dicom(path)
    header, planes = mask.header, defaultdict(list)
    several = len(source_images(header)) > 1
    for group, (plane,) in zip(_groups(header), mask.readings(), strict=True):
        source = _source(header, group)
        if header.SegmentationType != "LABELMAP":
            number = _macro(header, group, "SegmentIdentificationSequence").ReferencedSegmentNumber
            plane = (plane > (header.get("MaximumFractionalValue") or 1) / 2) * number
        planes[_uid(path, source) if several else ""].append((source, runs_of(plane)))
    return dict(planes)


def _uid(path: Path, source: pydicom.Dataset) -> str:
    if "ReferencedSOPInstanceUID" not in source:
        raise FileError(path, "does not say which image each of its planes is drawn on. Export it as NIfTI or NRRD.")
    return source.ReferencedSOPInstanceUID


def _place(path: Path, source: pydicom.Dataset, count: int) -> int:
    number = source.get("ReferencedFrameNumber") or (1 if count == 1 else None)
    if not isinstance(number, int):
        raise FileError(path, f"does not say on which of its image's {count} frames it is drawn. Export it as NIfTI.")
    if not 1 <= number <= count:
        raise FileError(path, f"is drawn on frame {number}, but its image has {count}. Pair it with the whole clip.")
    return int(number) - 1


def _groups(header: pydicom.Dataset) -> list[pydicom.Dataset]:
    return list(header.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()])


def _macro(header: pydicom.Dataset, group: pydicom.Dataset, keyword: str) -> pydicom.Dataset:
    """A functional group is stored with its frame, or once for all frames."""
    holders = [group, *header.get("SharedFunctionalGroupsSequence", [])]
    return next((holder[keyword][0] for holder in holders if holder.get(keyword)), pydicom.Dataset())


def _source(header: pydicom.Dataset, group: pydicom.Dataset) -> pydicom.Dataset:
    sources = _macro(header, group, "DerivationImageSequence").get("SourceImageSequence")
    sources = sources or header.get("SourceImageSequence") or []
    return sources[0] if len(sources) == 1 else pydicom.Dataset()
