"""Masks that were resized smoothly or saved as JPEG: mend the two-valued ones, and recognise the rest."""

from typing import NamedTuple

import numpy as np

from bbrnet.data.legend import COLOUR

_RIM_WIDTH = 2
_FEWEST_RIM_RUNS = 24
_BODY_WIDTH = 9
_MOST_FLAT_PIXELS = 4


class Runs(NamedTuple):
    """Stretches of equal pixels, in reading order. A mask has few, so work on them is quick."""

    values: np.ndarray
    lengths: np.ndarray


def runs_of(plane: np.ndarray) -> Runs:
    flat = plane.ravel()
    changes = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
    edges = changes.nonzero()[0]
    return Runs(flat[edges[:-1]], edges[1:] - edges[:-1])


def has_false_rims(plane: np.ndarray, runs: Runs) -> bool:
    """Whether a solid structure's value also lines the edges between lower and higher values.

    Interpolating between 0 and 2 gives 1, so a smoothly resized mask can hold only named values and still be wrong.
    A real thin wall differs in that it has no solid body elsewhere.
    """
    before, value, after = runs.values[:-2], runs.values[1:-1], runs.values[2:]
    between = (before < value) == (value < after)
    thin = runs.lengths[1:-1] <= max(_RIM_WIDTH, plane.shape[1] // 150)
    rims = value[between & thin]
    if rims.size < _FEWEST_RIM_RUNS:
        return False
    from scipy.ndimage import minimum_filter

    return any(
        count >= max(_FEWEST_RIM_RUNS, np.count_nonzero(value == rim) / 4)
        and minimum_filter(plane == rim, max(_BODY_WIDTH, plane.shape[1] // 30)).any()
        for rim, count in zip(*np.unique(rims, return_counts=True), strict=True)
    )


def sharpen(plane: np.ndarray, named: list[int], *, lossy: bool) -> np.ndarray | None:
    """Cut a blurred two-valued mask at half its height. None if it holds more than one value and its blur."""
    if plane.max() >= COLOUR:
        return _sharpen_colour(plane, named, lossy)
    peak = float(plane.max())
    # A small lesion may be blurred to less than its full height, and ringing may overshoot it.
    heights = [height for height in (1, *named, 255) if 0.5 * height < peak <= 1.25 * height]
    height = min(heights, key=lambda height: abs(height - peak), default=None if named else peak)
    if height is None or height <= 0 or not _is_blur(plane / height, lossy):
        return None
    return np.where(plane >= height / 2, round(height), 0)


def _sharpen_colour(plane: np.ndarray, named: list[int], lossy: bool) -> np.ndarray | None:
    colours = _channels(plane)
    # Colour is stored more coarsely than brightness, so brightness places the edge.
    brightness = colours @ np.array([0.299, 0.587, 0.114])
    bright = brightness >= brightness.max() / 2
    found = np.median(colours[bright], axis=0)
    if np.mean(np.abs(colours[bright] - found).max(axis=1) > 128) > 0.02:
        return None
    candidates = np.array([*named, 255])
    distances = np.abs(_channels(candidates) - found).max(axis=1)
    if named and distances.min() > 64:
        return None
    level = brightness / np.median(brightness[bright])
    return np.where(level >= 0.5, candidates[distances.argmin()], 0) if _is_blur(level, lossy) else None


def _channels(values: np.ndarray) -> np.ndarray:
    coloured = (values[..., None] >> np.array([16, 8, 0])) & 255
    return np.where(values[..., None] >= COLOUR, coloured, values[..., None])


def _is_blur(level: np.ndarray, lossy: bool) -> bool:
    """Whether the values between 0 and 1 are slopes and noise at the edge, not regions of their own."""
    from scipy.ndimage import maximum_filter, minimum_filter

    def spread(values: np.ndarray, width: int) -> np.ndarray:
        return maximum_filter(values, width) - minimum_filter(values, width)

    if lossy:
        middle = (level > 0.15) & (level < 0.85)
        return int((middle & (spread(level, 5) < 0.08)).sum()) <= _MOST_FLAT_PIXELS
    stray = (level != 0) & (np.abs(level - 1) > 0.01)
    if len(np.unique(level[stray])) <= 2:
        # So few values are blur only as a line between the two real ones.
        return bool((spread(level, 5)[stray] > 0.99).all())
    # Beside 255, labels such as 1 and 2 are as faint as noise. But they are solid over more than a JPEG block.
    if len(np.unique(level[spread(level, _BODY_WIDTH) == 0])) > 2:
        return False
    return int((stray & (np.abs(level) > 0.02) & (level < 0.95) & (spread(level, 5) == 0)).sum()) <= _MOST_FLAT_PIXELS
