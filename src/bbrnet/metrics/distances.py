"""Distances between predicted and drawn outlines, defined as in MONAI."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from bbrnet.data.frames import IGNORE, Pixels
from bbrnet.metrics.edges import edges

Points = NDArray[np.floating]


class Distances(NamedTuple):
    hd95: float
    """The larger of the two directed 95th percentiles."""
    hausdorff: float
    assd: float
    """The mean over the points of both outlines."""


def frame_distances(
    predicted: Pixels, drawn: Pixels, structures: tuple[str, ...], spacing: tuple[float, float] | None = None
) -> dict[str, Distances]:
    """Distances for two masks numbered by `structures`, in the unit of `spacing` (y, x), or else in pixels.

    A structure absent from both masks is skipped. One that is missed or invented is the image's diagonal away.
    """
    scale = np.array(spacing or (1.0, 1.0))
    if drawn.max() == IGNORE:
        predicted = np.where(drawn == IGNORE, drawn, predicted)
    guesses, truths = (_outlines(mask, len(structures), scale) for mask in (predicted, drawn))
    diagonal = math.hypot(*(scale * drawn.shape))
    distances = {}
    for name, guess, truth in zip(structures, guesses, truths, strict=True):
        if len(guess) and len(truth):
            distances[name] = _between(guess, truth)
        elif len(guess) or len(truth):
            distances[name] = Distances(diagonal, diagonal, diagonal)
    return distances


def _outlines(mask: Pixels, count: int, scale: Points) -> list[Points]:
    rows, columns = np.divmod(np.flatnonzero(edges(mask)), mask.shape[1])
    points, values = np.column_stack((rows, columns)) * scale, mask[rows, columns]
    return [points[values == value] for value in range(1, count + 1)]


def _between(first: Points, second: Points) -> Distances:
    there, back = _nearest(first, second), _nearest(second, first)
    return Distances(
        hd95=max(_percentile_95(there), _percentile_95(back)),
        hausdorff=float(max(there[-1], back[-1])),
        assd=float((there.sum() + back.sum()) / (len(there) + len(back))),
    )


def _nearest(source: Points, target: Points) -> Points:
    """Sorted distances from each point of `source` to `target`."""
    return np.sort(cKDTree(target, leafsize=32, balanced_tree=False, compact_nodes=False).query(source)[0])


def _percentile_95(ordered: Points) -> float:
    # np.percentile would cost as much as the search itself.
    below, share = divmod(0.95 * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return float(low + share * (high - low))
