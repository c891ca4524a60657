"""What is measured on a file's predicted labels: doubt, areas, and the phases of a beat."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from bbrnet.metrics.areas import areas
from bbrnet.metrics.cavity import Cavity
from bbrnet.metrics.dice import Scores
from bbrnet.metrics.exams import PHASES, phase_in
from bbrnet.metrics.phases import find_phases
from bbrnet.metrics.simpson import CAVITY
from bbrnet.model.predictor import Outlined


@dataclass
class Findings:
    """The lists have an entry for each frame."""

    structures: tuple[str, ...]
    spacing: tuple[float, float] | None
    confidence: list[float] = field(default_factory=list)
    """The Dice that the model expects of itself."""
    structure_confidence: list[Scores] = field(default_factory=list)
    novelty: list[float] = field(default_factory=list)
    areas: list[Scores] = field(default_factory=list)
    """In square millimetres, or in pixels without spacing."""
    phases: dict[str, int] = field(default_factory=dict)
    """The frames of `ED` and `ES`, counted from 0."""
    cavities: dict[str, Cavity | None] = field(default_factory=dict, repr=False)
    """By phase."""
    _cavities: list[Cavity | None] = field(default_factory=list, repr=False)

    @property
    def unfamiliar(self) -> list[bool]:
        """Whether each frame is unlike every learnt site."""
        return [value > 1 for value in self.novelty]

    def add(self, frame: Outlined) -> None:
        self.confidence.append(frame.confidence)
        self.structure_confidence.append(dict(zip(self.structures, frame.structure_confidence, strict=True)))
        self.novelty.append(frame.novelty)
        self.areas.append(areas(frame.labels, self.structures, self.spacing))
        if CAVITY in self.structures:
            # ED and ES are known only at the end.
            self._cavities.append(Cavity.pack(frame.labels == self.structures.index(CAVITY) + 1, self.spacing))

    def finish(self, name: str, *, timed: bool) -> None:
        """Find ED and ES in a clip. A still's phase, if any, is in its name."""
        if len(self._cavities) == 1 and (phase := phase_in(name)):
            self.phases = {phase: 0}
        elif self._cavities and timed and (found := find_phases([each[CAVITY] for each in self.areas])):
            self.phases = dict(zip(PHASES, found, strict=True))
        self.cavities = {phase: self._cavities[place] for phase, place in self.phases.items()}
        self._cavities.clear()

    def summary(self) -> dict[str, Any]:
        return {
            "frames": len(self.confidence),
            "confidence": fmean(self.confidence),
            "unfamiliar": sum(self.unfamiliar),
            "spacing": self.spacing,
            "phases": self.phases,
        }

    def rows(self) -> Iterator[dict[str, object]]:
        phases, unit = {place: phase for phase, place in self.phases.items()}, "mm2" if self.spacing else "px"
        for place, unfamiliar in enumerate(self.unfamiliar):
            yield {
                "frame": place,
                "confidence": self.confidence[place],
                "novelty": self.novelty[place],
                "unfamiliar": unfamiliar,
                "phase": phases.get(place),
                "unit": unit,
                **{f"area_{name}": area for name, area in self.areas[place].items()},
                **{f"confidence_{name}": value for name, value in self.structure_confidence[place].items()},
            }
