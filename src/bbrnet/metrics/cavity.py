"""A left ventricle's mask, kept small until its exam is known. Most frames of a clip are never cut into discs."""

import math
import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Cavity:
    packed: str
    """A kilobyte or two, as text so that JSON can hold it."""
    shape: tuple[int, ...]
    spacing: tuple[float, float] | None

    @classmethod
    def pack(cls, mask: NDArray[np.bool_], spacing: tuple[float, float] | None) -> "Cavity | None":
        """None if the mask is empty."""
        if not mask.any():
            return None
        return cls(b64encode(zlib.compress(np.packbits(mask).data, 1)).decode(), mask.shape, spacing)

    def mask(self) -> NDArray[np.bool_]:
        bits = np.frombuffer(zlib.decompress(b64decode(self.packed)), np.uint8)
        return np.unpackbits(bits, count=math.prod(self.shape)).reshape(self.shape) > 0
