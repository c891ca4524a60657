"""What NIfTI, MetaImage and NRRD share: an array of up to four axes."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from bbrnet.data.problems import FileError
from bbrnet.data.readers.clip import Clip, usable_spacing


class Volume(Clip):
    """The first axis that is longer than 1 runs to the right, the second runs down, and any others count frames.

    The header's rotation is not applied. Tools write it for 2D images in opposite ways, and it may be sheared.
    """

    turned = False
    """Whether frames are stored turned by 180 degrees."""
    _sizes: tuple[int, ...]
    _fourth: int

    @abstractmethod
    def _stored_frames(self) -> Iterator[np.ndarray]:
        """Each frame in the file's order, as (rows, columns) or (rows, columns, channels)."""

    def keep_first_channel(self) -> None:
        self.count, self._fourth = self.count // self._fourth, 1

    def to_stored(self, frames: np.ndarray) -> np.ndarray:
        return (frames[:, ::-1, ::-1] if self.turned else frames).reshape(self._sizes[::-1])

    def _set_axes(self, sizes: Sequence[int], steps: Sequence[float], *, has_unit: bool) -> None:
        """Take the axes' lengths and steps, fastest first."""
        self._sizes = tuple(int(size) for size in sizes)
        long = [axis for axis, size in enumerate(self._sizes) if size != 1]
        if not 2 <= len(long) <= 4 or min(self._sizes) < 1:
            raise FileError(self.path, f"has the size {self._sizes}. Save it as an image, a clip or a volume.")
        x, y, *others = long
        self._set_size(math.prod(self._sizes[axis] for axis in others), self._sizes[y], self._sizes[x])
        self._fourth = self._sizes[3] if others[-1:] == [3] else 1
        self.timed = others == [3]
        # 1 is what tools write when they do not know.
        if (steps[y], steps[x]) != (1, 1) or (has_unit and others == [2]):
            self.spacing = usable_spacing(steps[y], steps[x])

    def _decode(self) -> Iterator[np.ndarray]:
        for frame in islice(self._stored_frames(), self.count):
            yield frame[::-1, ::-1] if self.turned else frame
