"""Each patient's volumes and ejection fraction, from the predicted masks and from the drawn ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from bbrnet.data.case import Case
from bbrnet.data.readers import open_image
from bbrnet.data.site import Site
from bbrnet.metrics.agreement import Agreement
from bbrnet.metrics.exams import PHASES, complete_views, exam_ejection, is_other_view, phase_in, view_in
from bbrnet.metrics.phases import find_phases
from bbrnet.metrics.simpson import CAVITY, Ejection, Rule
from bbrnet.model.frame_scores import FrameScores

_MEASURES = ("ef_percent", "edv_ml", "esv_ml")

_Slots = dict[tuple[str, str], FrameScores]


@dataclass(frozen=True)
class EchoAgreement:
    rule: Rule
    drawn: dict[str, Ejection]
    predicted: dict[str, Ejection]
    """It lacks the patients for whom a predicted cavity is empty."""
    ambiguous: list[str]
    """Patients with several stills of one view and phase, which cannot be paired."""

    @classmethod
    def measure(cls, site: Site, frames: Sequence[FrameScores], rule: Rule) -> "EchoAgreement":
        exams, ambiguous = _exams(site, frames)
        drawn, predicted = {}, {}
        for patient, slots in exams.items():
            views = complete_views(exam := {key: each.drawn for key, each in slots.items()})
            if truth := exam_ejection(exam, views, rule):
                drawn[patient] = truth
                if guess := exam_ejection({key: each.predicted for key, each in slots.items()}, views, rule):
                    predicted[patient] = guess
        return cls(rule, drawn, predicted, ambiguous)

    def agreements(self) -> dict[str, Agreement]:
        """For each measure that any patient has both ways."""
        found = {}
        for measure in _MEASURES:
            pairs = [(getattr(guess, measure), getattr(self.drawn[p], measure)) for p, guess in self.predicted.items()]
            if known := [pair for pair in pairs if None not in pair]:
                found[measure] = Agreement(*np.array(known).T)
        return found

    def summary(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "patients": len(self.drawn),
            "biplane": sum(each.planes == 2 for each in self.drawn.values()),
            "failed": len(self.drawn) - len(self.predicted),
            "measures": {measure: agreement.summary() for measure, agreement in self.agreements().items()},
        }

    def rows(self) -> list[dict[str, object]]:
        sides = {"drawn": self.drawn, "predicted": self.predicted}
        return [
            {"patient": patient, "planes": drawn.planes, "rule": self.rule}
            | {f"{m}_{side}": getattr(found.get(patient), m, None) for m in _MEASURES for side, found in sides.items()}
            for patient, drawn in self.drawn.items()
        ]


def _exams(site: Site, frames: Sequence[FrameScores]) -> tuple[dict[str, _Slots], list[str]]:
    """The frames to measure for each patient, and the patients whose frames are ambiguous."""
    cases = {case.name: case for case in site.cases}
    stills: dict[str, _Slots] = defaultdict(dict)
    clips: dict[str, _Slots] = defaultdict(dict)
    ambiguous = set()
    for name, group in groupby((each for each in frames if each.drawn), lambda each: each.frame.case):
        case, drawn = cases[name], list(group)
        view = view_in(text := case.columns.get("view") or name)
        if is_other_view(text) or (case.columns.get("view") and not view):
            continue  # The rule of discs needs an apical view.
        if len(drawn) > 1:
            areas = [each.values["area_drawn"][CAVITY] for each in drawn]
            if _is_clip(case, view, drawn) and (found := find_phases(areas)):
                for phase, place in zip(PHASES, found, strict=True):
                    clips[case.patient].setdefault((view, phase), drawn[place])
        elif phase := phase_in(case.columns.get("phase") or name):
            if (view, phase) in stills[case.patient]:
                ambiguous.add(case.patient)
            stills[case.patient][view, phase] = drawn[0]
    usable = {patient: slots for patient, slots in stills.items() if patient not in ambiguous}
    return {p: clips[p] | usable.get(p, {}) for p in sorted({*clips, *usable})}, sorted(ambiguous - set(clips))


def _is_clip(case: Case, view: str, drawn: Sequence[FrameScores]) -> bool:
    """The slices of a volume are not the phases of a beat."""
    if case.source.stack:
        return case.source.stack == "clips"
    sparse = drawn[-1].frame.index - drawn[0].frame.index >= 2 * len(drawn) - 2
    return bool(view) or sparse or open_image(case.source.image).timed
