"""The records that every layer passes around."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Shape = tuple[int, int]
Split = Literal["train", "val", "test"]

IGNORE = 255
"""The mask value of pixels that nobody drew. They count in no loss and no score."""


@dataclass(frozen=True, slots=True)
class Frame:
    """Where a frame comes from."""

    site: str
    patient: str
    case: str
    index: int
    """Position in its clip or volume; 0 for a still."""
    split: Split
    shape: Shape
    """Rows and columns at the file's own size."""
    digest: str
    """A hash of the grey pixels at the file's own size."""
    spacing: tuple[float, float] | None = None
    """Millimetres between rows and between columns: (y, x)."""
    scored: bool = True
    """False for frames that are only trained on, such as those with interpolated masks."""
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What else is known of the case, such as `view` and `phase`."""


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """A grey image and its mask. Mask value `i + 1` is `structures[i]`; any other structure is undrawn."""

    frame: Frame
    image: Pixels
    mask: Pixels
    structures: tuple[str, ...]

    def labels(self, structures: tuple[str, ...]) -> Pixels:
        """The mask, renumbered for another list of structures. Those not in that list become background."""
        return renumber(self.mask, self.structures, structures)


def renumber(mask: Pixels, source: tuple[str, ...], target: tuple[str, ...]) -> Pixels:
    """Turn a mask numbered by `source` into one numbered by `target`, matching structures by name."""
    if target[: len(source)] == source:
        return mask
    table = np.zeros(256, np.uint8)
    table[1 : len(source) + 1] = [target.index(name) + 1 if name in target else 0 for name in source]
    table[IGNORE] = IGNORE
    return table.take(mask)
