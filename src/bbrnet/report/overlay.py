"""Masks laid over their images."""

import numpy as np

from bbrnet.data.frames import IGNORE, Pixels

_REGIONS = [(230, 50, 50), (40, 190, 80), (60, 110, 245), (205, 80, 220), (40, 205, 215), (245, 145, 40)]
_BOUNDARY = (255, 230, 0)
_OPACITY = 0.4


def colour(label: int) -> tuple[int, int, int]:
    """The colour of structure number `label`, counted from 1: red, green, blue and so on."""
    return _REGIONS[(label - 1) % len(_REGIONS)]


def overlay(image: Pixels, labels: Pixels, boundary: np.ndarray | None = None) -> Pixels:
    """An RGB picture of a grey image, with tinted regions and a yellow boundary."""
    picture = np.repeat(image[..., None], 3, axis=-1)
    drawn = (labels > 0) & (labels != IGNORE)
    tints = np.array([colour(label) for label in range(256)])[labels[drawn]]
    picture[drawn] = np.rint((1 - _OPACITY) * picture[drawn] + _OPACITY * tints)
    if boundary is not None:
        picture[boundary] = _BOUNDARY
    return picture
