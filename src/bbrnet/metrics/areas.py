"""How large each structure is."""

import math

import numpy as np

from bbrnet.data.frames import Pixels
from bbrnet.metrics.dice import Scores


def areas(labels: Pixels, structures: tuple[str, ...], spacing: tuple[float, float] | None) -> Scores:
    """Each structure's area in square millimetres, or in pixels without `spacing`."""
    pixel = math.prod(spacing or (1.0, 1.0))
    return {name: pixel * int(np.count_nonzero(labels == value)) for value, name in enumerate(structures, 1)}
