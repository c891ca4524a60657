"""Left-ventricular volumes and ejection fraction by Simpson's rule of discs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from bbrnet.errors import InputError

CAVITY = "left_ventricle"
DISCS = 20

Rule = Literal["textbook", "camus"]
"""Where the discs' height comes from: the longest axis of each phase, or of both phases together."""


@dataclass(frozen=True)
class Discs:
    """One view of the cavity, cut across its long axis."""

    diameters: NDArray[np.floating]
    """From base to apex."""
    length: float
    in_mm: bool


@dataclass(frozen=True)
class Ejection:
    ef_percent: float
    edv_ml: float | None
    """None where spacing is unknown, as is `esv_ml`."""
    esv_ml: float | None
    planes: int


def check_rule(rule: str) -> None:
    if rule not in get_args(Rule):
        raise InputError(f"There is no rule {rule!r} for the ejection fraction. Give {' or '.join(get_args(Rule))}.")


def cut_discs(cavity: NDArray[np.bool_], spacing: tuple[float, float] | None = None) -> Discs:
    """Cut the largest piece of a cavity, which is not empty, into discs. Without `spacing`, pixels count as square."""
    scale = np.array(spacing or (1.0, 1.0))
    points = np.argwhere(_largest_piece(cavity)) * scale
    points -= points.mean(axis=0)
    across, along = _principal_axes(points)
    heights, offsets = points @ along, points @ across
    thickness = math.hypot(*(scale * along))
    # The valve plane is usually oblique: the axis starts where it crosses that plane, not at the cavity's far corner.
    on_axis = np.abs(offsets) <= np.abs(offsets).min() + scale.max()
    base, apex = heights[on_axis].min() - thickness / 2, heights.max() + thickness / 2
    # A pixel that straddles a cut is shared, or discs a few pixels thick would alternate in size.
    cuts = np.linspace(base, apex, DISCS + 1)
    below = np.clip((cuts[:, None] - heights) / thickness + 0.5, 0, 1).sum(axis=1) * scale.prod()
    return Discs(np.diff(below) / np.diff(cuts), float(apex - base), in_mm=spacing is not None)


def _largest_piece(cavity: NDArray[np.bool_]) -> NDArray[np.bool_]:
    from scipy import ndimage

    pieces, _ = ndimage.label(cavity)
    return pieces == np.bincount(pieces[cavity]).argmax()


def _principal_axes(centred: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The short axis, and the long one pointing to the tapered end, whichever way up the image is."""
    across, along = np.linalg.eigh(centred.T @ centred).eigenvectors.T
    return across, along if ((centred @ along) ** 3).sum() >= 0 else -along


def volume(views: Sequence[Discs], length: float | None = None) -> float:
    """The sum of elliptical discs from two views, or of round ones from a single view, in the views' unit cubed."""
    length = length or max(view.length for view in views)
    return float(math.pi / 4 * (views[0].diameters @ views[-1].diameters) * length / DISCS)


def ejection(diastole: Sequence[Discs], systole: Sequence[Discs], rule: Rule = "textbook") -> Ejection:
    """Volumes and ejection fraction from the same one or two views at end-diastole and end-systole, in one unit."""
    length = max(view.length for view in (*diastole, *systole)) if rule == "camus" else None
    full, empty = volume(diastole, length), volume(systole, length)
    edv, esv = (full / 1000, empty / 1000) if diastole[0].in_mm else (None, None)
    return Ejection(100 * (1 - empty / full), edv, esv, planes=len(diastole))
