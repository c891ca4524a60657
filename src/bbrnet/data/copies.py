"""Identical images in two splits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bbrnet.data.decode import Drawing
from bbrnet.data.frames import Frame
from bbrnet.data.problems import Problem
from bbrnet.data.splits import HELD_OUT_FIRST, given_splits

if TYPE_CHECKING:
    from bbrnet.data.site import Site

_REDRAWN_AGREEMENT = 0.9


def find_copies(site: "Site", frames: Sequence[Frame]) -> tuple[list[Problem], dict[Frame, Frame]]:
    """The copies to refuse, and those to leave out, each with the held-out frame that it repeats.

    A copy is left out only where whoever split the site cannot have erred: our own hash parted the two, or one scan
    was filed and drawn twice, as in some published sets. A copied case or a misplaced file is refused.
    """
    cases, given = {case.name: case for case in site.cases}, given_splits(site.cases)
    first: dict[str, Frame] = {}
    excused: dict[tuple[str, str], bool] = {}
    problems, left_out = [], {}
    for frame in sorted(frames, key=lambda frame: HELD_OUT_FIRST.index(frame.split)):
        if (other := first.setdefault(frame.digest, frame)).split == frame.split:
            continue
        if (pair := (frame.case, other.case)) not in excused:
            hashed = given.get(frame.patient, "train") == given.get(other.patient, "train")
            masks = (Drawing.open(cases[f.case].source, site.legend).mask(f.index) for f in (frame, other))
            excused[pair] = hashed or _redrawn(*masks)
            if not excused[pair]:
                message = (
                    f"is in the {frame.split} split, and holds an image identical to one in "
                    f"{cases[other.case].source.image}, which is in {other.split}. Remove one, or give both one split."
                )
                problems.append(Problem(str(cases[frame.case].source.image), message))
        if excused[pair]:
            left_out[frame] = other
    return problems, left_out


def _redrawn(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two masks outline the same thing, without being the same mask."""
    agreed = 2 * np.count_nonzero((first == second) & (first > 0))
    drawn = np.count_nonzero(first) + np.count_nonzero(second)
    return bool(_REDRAWN_AGREEMENT * drawn <= agreed < drawn)
