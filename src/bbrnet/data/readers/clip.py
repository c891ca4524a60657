"""What every file reader offers, and the limits that all of them keep."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from bbrnet.data.frames import Pixels, Shape
from bbrnet.data.problems import DamagedError, FileError, reading
from bbrnet.data.readers.grey import grey_scale, luminance, summary

MAX_SIDE = 8192
MAX_FRAMES = 20_000
MAX_BYTES = 4 << 30
"""Of uncompressed pixels in one volume or DICOM file."""

_DEFLATE_RATIO = 1100
_HELD_BYTES = 64 << 20


class Clip(ABC):
    """A still, a cine or a volume. Opening one reads only its header."""

    path: Path
    shape: Shape
    count: int
    spacing: tuple[float, float] | None = None
    """Millimetres between rows and between columns."""
    frame_rate: float | None = None
    timed: bool = False
    """True where the file says that its frames follow each other in time."""
    lossy: bool = False
    axes: str | None = None
    """The patient directions of the stored axes, where the header gives any."""
    placed: bool = False
    """False where the origin is zero, as it is in an array that was saved with no geometry."""

    @abstractmethod
    def _decode(self) -> Iterator[np.ndarray]:
        """Upright frames in the file's own values, as (rows, columns) or (rows, columns, channels)."""

    def _grey(self) -> Iterator[Pixels]:
        """All frames get one conversion, so that they keep their relative brightness."""
        rest = map(luminance, self._decode())
        first = next(rest)
        planes = chain([first], rest)
        if first.dtype == np.uint8:
            return map(np.ascontiguousarray, planes)
        if self.count * first.nbytes <= _HELD_BYTES:
            stack = np.stack(list(planes))
            return map(grey_scale(stack), stack)
        # A long clip is read twice rather than held.
        convert = grey_scale(np.concatenate([summary(plane, self.count) for plane in planes]))
        return (convert(luminance(frame)) for frame in self._decode())

    def _readings(self) -> Iterator[tuple[np.ndarray, ...]]:
        return ((frame,) for frame in self._decode())

    def frames(self) -> Iterator[Pixels]:
        """Upright grey frames, one at a time."""
        with reading(self.path):
            for _, frame in zip(range(self.count), self._grey(), strict=True):
                yield self._checked(frame)

    def readings(self) -> Iterator[tuple[np.ndarray, ...]]:
        """Each frame as a mask: its own values, then any other way to read it, such as a palette's indices."""
        with reading(self.path):
            for _, readings in zip(range(self.count), self._readings(), strict=True):
                yield tuple(map(self._checked, readings))

    def keep_first_channel(self) -> None:  # noqa: B027 (only volumes have a fourth axis)
        """Take a fourth axis as channels, such as MRI sequences, rather than as more frames."""

    def to_stored(self, frames: np.ndarray) -> np.ndarray:
        """Arrange upright (count, rows, columns) frames as this format's library holds the file's own."""
        return frames

    def _checked(self, frame: np.ndarray) -> np.ndarray:
        if frame.shape[:2] != self.shape:
            raise FileError(self.path, "has frames of different sizes. Save each size as a file of its own.")
        return frame

    def _set_size(self, count: int, rows: int, columns: int) -> None:
        if min(count, rows, columns) < 1:
            raise FileError(self.path, "holds no pixels. Export it again.")
        if max(rows, columns) > MAX_SIDE:
            message = f"claims frames of {columns}x{rows} pixels; the limit is {MAX_SIDE} a side. Shrink or crop it."
            raise FileError(self.path, message)
        if count > MAX_FRAMES:
            raise FileError(self.path, f"claims {count} frames; the limit is {MAX_FRAMES}. Cut it into shorter clips.")
        self.count, self.shape = int(count), (int(rows), int(columns))

    def _check_bytes(self, claimed: int, data: Path, *, compressed: bool) -> None:
        """Refuse a header that promises more than the limit, or than its data file can hold."""
        if claimed > MAX_BYTES:
            message = f"claims {claimed >> 20} MiB of pixels; the limit is {MAX_BYTES >> 20}. Cut it into parts."
            raise FileError(self.path, message)
        if claimed > (size := data.stat().st_size) * (_DEFLATE_RATIO if compressed else 1):
            raise DamagedError(data, f"is cut short: it has {size} bytes for {claimed} of pixels. Copy it again.")


def usable_spacing(y: float, x: float) -> tuple[float, float] | None:
    """Round away float32's noise. None unless both are positive numbers."""
    return (float(f"{y:.7g}"), float(f"{x:.7g}")) if 0 < y < math.inf and 0 < x < math.inf else None
