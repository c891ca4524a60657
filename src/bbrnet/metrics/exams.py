"""Which view and phase of an echo exam a frame shows, and the exam's ejection fraction."""

import re
from collections.abc import Mapping

from bbrnet.metrics.cavity import Cavity
from bbrnet.metrics.simpson import Ejection, Rule, cut_discs, ejection

PHASES = ("ED", "ES")

Exam = Mapping[tuple[str, str], Cavity | None]
"""The cavity in each (view, phase), or None where it is empty. The view is `2CH`, `4CH`, or empty if unknown."""

_VIEW = re.compile(r"(?<![a-z0-9])(?:ap?|apical[ _-]?)?([24])[ _-]?c(?:h|hamber)?(?![a-z0-9])", re.IGNORECASE)
_OTHER_VIEW = re.compile(
    r"(?<![a-z0-9])(?:plax|psax|sax|parasternal|subcostal|ap?[35]ch?|[35][ _-]?ch(?:amber)?)(?![a-z0-9])", re.IGNORECASE
)
_PHASE = re.compile(r"(?<![a-z0-9])(?:e([ds])|end[ _-]?([ds])(?:ia|y)stol(?:e|ic))(?![a-z0-9])", re.IGNORECASE)


def view_in(text: str) -> str:
    """`2CH` or `4CH` for text that holds such as `A4C` or `apical 2-chamber`; otherwise empty."""
    return f"{found[1]}CH" if (found := _VIEW.search(text)) else ""


def is_other_view(text: str) -> bool:
    """Whether text names a view in which the rule of discs does not hold, such as `PSAX` or `A3C`."""
    return bool(_OTHER_VIEW.search(text))


def phase_in(text: str) -> str:
    """`ED` or `ES` for text that holds such as `ed` or `end-systole`; otherwise empty."""
    return f"E{found[1] or found[2]}".upper() if (found := _PHASE.search(text)) else ""


def exam_name(name: str) -> str:
    """What the names of one exam's files share: a name without its view and phase."""
    return re.sub(r"([ _-])[ _-]+", r"\1", _PHASE.sub("", _VIEW.sub("", name))).strip(" _-")


def complete_views(exam: Exam) -> list[str]:
    """The views that have a cavity in both phases. An unknown view counts only where there is no other."""
    views = [view for view in ("2CH", "4CH", "") if all(exam.get((view, phase)) for phase in PHASES)]
    return [view for view in views if view] or views


def exam_ejection(exam: Exam, views: list[str], rule: Rule) -> Ejection | None:
    """Biplane from two views, single-plane from one. None if any of their cavities is empty."""
    cavities = [cavity for phase in PHASES for view in views if (cavity := exam.get((view, phase)))]
    if not views or len(cavities) < len(PHASES) * len(views):
        return None
    in_mm = all(cavity.spacing for cavity in cavities)
    discs = [cut_discs(cavity.mask(), cavity.spacing if in_mm else None) for cavity in cavities]
    return ejection(discs[: len(views)], discs[len(views) :], rule)
