"""The outlines in a mask."""

import numpy as np
from numpy.typing import NDArray

from bbrnet.data.frames import Pixels


def edges(mask: Pixels) -> NDArray[np.bool_]:
    """The pixels of structures that have something else, or the image's edge, on one of their four sides."""
    edge = np.ones(mask.shape, bool)
    inner = mask[1:-1, 1:-1]
    edge[1:-1, 1:-1] = (
        (inner != mask[:-2, 1:-1]) | (inner != mask[2:, 1:-1]) | (inner != mask[1:-1, :-2]) | (inner != mask[1:-1, 2:])
    )
    return edge & (mask != 0)
