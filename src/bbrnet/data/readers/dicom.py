"""DICOM stills and cines, through pydicom."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut
from pydicom.uid import ImplicitVRLittleEndian

from bbrnet.data.frames import Pixels
from bbrnet.data.problems import DamagedError, FileError
from bbrnet.data.readers.clip import Clip, usable_spacing
from bbrnet.data.readers.dicom_codecs import decode_frames
from bbrnet.data.readers.grey import luminance

_TWO_DIMENSIONAL, _CENTIMETRES = 1, 3
_AXIAL = [1, 0, 0, 0, 1, 0]
"""Drawing tools place an ultrasound image so too, as it has no orientation of its own."""


def read_dataset(path: Path, *, pixels: bool = False) -> pydicom.Dataset:
    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "SOPClassUID" not in dataset and "Rows" not in dataset:
        raise DamagedError(path, "is empty, cut short or not DICOM. Copy or export it again.")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def is_document(header: pydicom.Dataset) -> bool:
    """Whether this is a report or the like, which scanners export along with their images."""
    return "Rows" not in header and header.get("Modality") in ("SR", "PR", "KO", "DOC", "ECG")


class Dicom(Clip):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.header = header = read_dataset(path)
        if "Rows" not in header:
            raise FileError(path, "is a DICOM file with no image: it is a report, or cut short. Leave it out.")
        self._set_size(int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns)
        if not (syntax := header.file_meta.TransferSyntaxUID).is_compressed:
            claimed = self.count * self.shape[0] * self.shape[1] * header.BitsAllocated // 8
            self._check_bytes(claimed, path, compressed=syntax.is_deflated)
        # A Segmentation repeats this flag from its source image.
        self.lossy = header.get("LossyImageCompression") == "01" and "SegmentSequence" not in header
        self.frame_rate = _frame_rate(header)
        self.timed = header.get("Modality") == "US" or self.frame_rate is not None
        if list(header.get("ImageOrientationPatient") or _AXIAL) == _AXIAL:
            self.axes, self.placed = "LP", True
        regions = _picture_regions(header)
        self._shown = _shown_areas(header)
        if not regions:
            self.spacing = _pixel_spacing(header)
        elif has_region(header):
            self.spacing = _region_spacing(regions)

    def _decode(self) -> Iterator[np.ndarray]:
        return decode_frames(self.path, self.header, self.count)

    def _grey(self) -> Iterator[Pixels]:
        for frame in self._to_grey():
            blanked = np.zeros_like(frame)
            for area in self._shown:
                blanked[area] = frame[area]
            yield blanked

    def _to_grey(self) -> Iterator[Pixels]:
        header = self.header
        if header.PhotometricInterpretation == "PALETTE COLOR":
            colours = apply_color_lut(np.arange(2**header.BitsAllocated, dtype=f"u{header.BitsAllocated // 8}"), header)
            table = luminance((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[None])[0]
            return (table[frame] for frame in self._decode())
        # pydicom has already turned YBR into RGB.
        frames = super()._grey()
        return (255 - frame for frame in frames) if header.PhotometricInterpretation == "MONOCHROME1" else frames


def _picture_regions(header: pydicom.Dataset) -> list[pydicom.Dataset]:
    """Other regions hold an ECG, a spectrum or an M-mode strip."""
    regions = header.get("SequenceOfUltrasoundRegions") or []
    return [r for r in regions if r.get("RegionSpatialFormat") == _TWO_DIMENSIONAL and r.get("RegionLocationMaxX1")]


def has_region(header: pydicom.Dataset) -> bool:
    """A region that exceeds the image is stale: it was written before the image was cropped or shrunk."""
    regions, rows, columns = _picture_regions(header), header.get("Rows", 0), header.get("Columns", 0)
    return bool(regions) and all(r.RegionLocationMaxY1 <= rows and r.RegionLocationMaxX1 <= columns for r in regions)


def _shown_areas(header: pydicom.Dataset) -> list[tuple[slice, slice]]:
    """Names are burnt in outside the regions. A stale region still tells how tall the banner above it can be."""
    regions = _picture_regions(header)
    if not has_region(header):
        banner = min((region.RegionLocationMinY0 for region in regions), default=0)
        return [np.s_[min(banner, header.Rows // 5) :, :]]
    return [
        np.s_[r.RegionLocationMinY0 : r.RegionLocationMaxY1 + 1, r.RegionLocationMinX0 : r.RegionLocationMaxX1 + 1]
        for r in regions
    ]


def _region_spacing(regions: list[pydicom.Dataset]) -> tuple[float, float] | None:
    """None where two pictures of different scales lie side by side."""
    spacings = {
        usable_spacing(10 * abs(region.get("PhysicalDeltaY") or 0), 10 * abs(region.get("PhysicalDeltaX") or 0))
        for region in regions
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    return spacings.pop() if len(spacings) == 1 else None


def _pixel_spacing(header: pydicom.Dataset) -> tuple[float, float] | None:
    for shared in header.get("SharedFunctionalGroupsSequence") or []:
        header = (shared.get("PixelMeasuresSequence") or [header])[0]
    return usable_spacing(*map(float, header.PixelSpacing)) if header.get("PixelSpacing") else None


def _frame_rate(header: pydicom.Dataset) -> float | None:
    times = header.get("FrameTime") or header.get("FrameTimeVector") or []
    if intervals := [float(time) for time in np.atleast_1d(times) if time > 0]:
        return 1000 * len(intervals) / sum(intervals)
    return float(header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or 0) or None
