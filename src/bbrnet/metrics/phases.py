"""End-diastole and end-systole, found from the cavity's area through a clip."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

_SMOOTH_FROM_FRAMES = 12


def find_phases(areas: Sequence[float]) -> tuple[int, int] | None:
    """The ED and ES frames of the clip's median beat, counted from 0. None if the cavity never changes size."""
    frames = np.flatnonzero(areas)  # A frame with no cavity is a failure, not a systole.
    if len(frames) < 2:
        return None
    curve = _without_spikes(np.asarray(areas, float)[frames])
    if np.ptp(curve) == 0:
        return None
    beats = [(ed, es) for ed, es in pairwise(_turning_points(curve)) if curve[ed] > curve[es]]
    whole = [(ed, es) for ed, es in beats if ed > 0 and es < len(curve) - 1]
    # A clip that only fills, from ES to ED, holds no contraction.
    candidates = whole or beats or [(int(curve.argmax()), int(curve.argmin()))]
    candidates.sort(key=lambda beat: curve[beat[1]] / curve[beat[0]])
    ed, es = candidates[(len(candidates) - 1) // 2]
    return int(frames[ed]), int(frames[es])


def _without_spikes(curve: NDArray[np.floating]) -> NDArray[np.floating]:
    """Replace the lone frames that are far from both neighbours, and leave true peaks where they are."""
    if len(curve) < _SMOOTH_FROM_FRAMES:
        return curve
    median = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(curve, 1, "reflect"), 3), axis=1)
    return np.where(np.abs(curve - median) > np.ptp(median) / 3, median, curve)


def _turning_points(curve: NDArray[np.floating]) -> list[int]:
    """The extreme frame of each visit to the top third or the bottom third of the curve's range."""
    low, high = np.percentile(curve, (5, 95))
    side = (curve >= high - (high - low) / 3).astype(int) - (curve <= low + (high - low) / 3)
    visits = groupby(np.flatnonzero(side), key=side.__getitem__)
    return [int(max(visit, key=lambda frame: sign * curve[frame])) for sign, visit in visits]
