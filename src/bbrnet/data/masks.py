"""A mask frame as it was saved, to one numbered by structure."""

from typing import NamedTuple

import numpy as np

from bbrnet.data.frames import Pixels
from bbrnet.data.legend import COLOUR, Legend, show_value
from bbrnet.data.smoothing import Runs, has_false_rims, runs_of, sharpen

_HAIR = 0.05
_MANY_VALUES = 8
_WHITES = (255, 65535)
_JPEG_NOISE = 8
SMOOTHED = (
    "was resized smoothly (interpolated) or saved as JPEG, which blends its structures' values at their edges. "
    "Export it again as PNG, and resize it only with nearest-neighbour."
)


class MaskError(Exception):
    """Why a mask cannot be used. The caller knows the file."""


class Numbered(NamedTuple):
    """A mask held as runs, so that a long clip's masks take little memory."""

    runs: Runs
    shape: tuple[int, ...]
    rimmed: bool = False
    """Whether it looks resized smoothly, though all its values have names."""

    @property
    def mask(self) -> Pixels:
        return np.repeat(*self.runs).reshape(self.shape)

    @property
    def pixels(self) -> np.ndarray:
        """How many pixels have each number from 0 to 255."""
        return np.bincount(self.runs.values, self.runs.lengths, 256).astype(np.int64)


def number_mask(readings: tuple[np.ndarray, ...], legend: Legend, *, lossy: bool = False) -> Numbered:
    """Number the first of a frame's readings whose values the legend names. Raises MaskError."""
    planes = [_one_plane(reading) for reading in readings]
    if lossy and 0 < planes[0].max() < _JPEG_NOISE:
        raise MaskError(
            "was saved as JPEG or lossy video, which does not keep values as faint as 1 or 2. "
            "Export it again from the original, as PNG or NIfTI."
        )
    for plane in planes:
        if plane.dtype.kind != "f" and (numbered := _by_legend(plane, legend, lossy)):
            return numbered
    plane = planes[0]
    if (sharp := _two_valued(plane, legend, lossy)) is not None and (numbered := _by_legend(sharp, legend, False)):
        return numbered
    raise MaskError(_why_not(planes[-1], legend, lossy))


def _one_plane(frame: np.ndarray) -> np.ndarray:
    """One value a pixel. Floats stay floats only where they are not whole numbers."""
    if frame.dtype.kind == "f":
        if not np.abs(frame).max() < COLOUR:
            raise MaskError("holds values that are not numbers, or are far too large for labels. Export it again.")
        whole = frame.round()
        if np.abs(frame - whole).max() > _HAIR:
            return frame if frame.ndim == 2 else frame[..., :3].max(axis=2)
        frame = whole.astype(np.int32)
    if frame.ndim == 2:
        return frame
    channels = frame.shape[2]
    plane = frame[..., 0]
    if channels >= 3:
        red, green, blue = (frame[..., channel].astype(np.int32) for channel in range(3))
        plane = np.where((red == green) & (green == blue), red, COLOUR + (red << 16) + (green << 8) + blue)
    if channels in (2, 4) and np.ptp(alpha := frame[..., -1]):
        # Transparent is background. Some tools draw in the alpha channel alone.
        return np.where(alpha > 0, plane, 0) if plane.any() else alpha
    return plane


def _by_legend(plane: np.ndarray, legend: Legend, lossy: bool) -> Numbered | None:
    runs = runs_of(plane)
    values = np.unique(runs.values)
    numbers = legend.numbers()
    drawn = set(values.tolist()) - {0}
    if len(drawn) == 1 and not drawn <= numbers.keys():
        numbers |= _stand_in(min(drawn), legend)
    if not drawn <= numbers.keys():
        return None
    if len(drawn) > 1 and lossy:
        raise MaskError(SMOOTHED)
    table = np.array([numbers[value] for value in values.tolist()], np.uint8)
    numbered = Runs(table[np.searchsorted(values, runs.values)], runs.lengths)
    return Numbered(numbered, plane.shape, len(drawn) > 1 and has_false_rims(plane, runs))


def _stand_in(value: int, legend: Legend) -> dict[int, int]:
    """Where there is one structure, 1 and white are the same mask saved in different ways."""
    numbers = legend.numbers()
    alone = len(legend.structures) == 1 and sum(number > 0 for number in numbers.values()) == 1
    white = 0 if numbers[0] else 1  # The background, where masks are black on white.
    # Where the site names no white, 1 is a label like any other.
    same = value in _WHITES or (value == 1 and white in map(numbers.get, _WHITES))
    return {value: white} if alone and value > 0 and (legend.binary or same) else {}


def _two_valued(plane: np.ndarray, legend: Legend, lossy: bool) -> np.ndarray | None:
    """The two-valued mask that smooth resizing or JPEG made this one from, if it was."""
    named = [] if legend.binary else [value for value in legend.names if value]
    one_in_colours = len(set(legend.names.values())) == 1 and all(value >= COLOUR for value in named)
    return sharpen(plane, named, lossy=lossy) if len(named) <= 1 or one_in_colours else None


def _why_not(plane: np.ndarray, legend: Legend, lossy: bool) -> str:
    values = np.unique(plane).tolist()
    unnamed = [value for value in values if value not in legend.numbers() or (legend.binary and value)]
    if lossy or plane.dtype.kind == "f":
        return SMOOTHED
    if unnamed[0] < 0:
        return (
            f"has the negative value {unnamed[0]}. Give it to background or ignore, and name the structures, "
            f"in site.toml under [labels] or as in --label background={unnamed[0]} --label NAME=VALUE."
        )
    shown = ", ".join(show_value(value) for value in unnamed[:_MANY_VALUES])
    remedy = f"in site.toml under [labels], or with --label NAME={show_value(unnamed[0])}"
    if len(unnamed) > _MANY_VALUES:
        return (
            f"has {len(unnamed)} values with no name ({shown}, ...). "
            f"Unless they are all structures, to be named {remedy}, it {SMOOTHED}"
        )
    if legend.binary:
        return f"has several values ({shown}), and the site names none. Name each {remedy}."
    known = ", ".join(f"{name} = {show_value(value)}" for value, name in legend.names.items())
    return (
        f"has the value {shown}, which the site does not name (it names {known}). Name it {remedy}; the name "
        "background drops it. If it lies only along edges, the mask was resized smoothly: use nearest-neighbour."
    )
