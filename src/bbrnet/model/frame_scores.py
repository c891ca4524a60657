"""All that `evaluate` measures on one frame, and its averages by patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bbrnet.data.frames import IGNORE, Frame, Pixels, Sample
from bbrnet.metrics.areas import areas
from bbrnet.metrics.cavity import Cavity
from bbrnet.metrics.dice import Scores, frame_dice, mean_per_patient, mean_per_structure, site_mean
from bbrnet.metrics.distances import Distances, frame_distances
from bbrnet.metrics.intervals import patient_interval
from bbrnet.metrics.simpson import CAVITY


@dataclass(frozen=True)
class FrameScores:
    frame: Frame
    values: dict[str, Scores]
    """By measure, then by structure. Lengths and areas are in millimetres if the frame has spacing."""
    drawn: Cavity | None
    """The left ventricle as drawn."""
    predicted: Cavity | None

    @classmethod
    def measure(cls, sample: Sample, labels: Pixels) -> "FrameScores":
        structures, spacing = sample.structures, sample.frame.spacing
        values = {"dice": frame_dice(labels, sample.mask, structures)}
        distances = frame_distances(labels, sample.mask, structures, spacing)
        for measure in Distances._fields:
            values[measure] = {name: getattr(each, measure) for name, each in distances.items()}
        cavities, counted = [], np.where(sample.mask == IGNORE, sample.mask, labels)
        for measure, mask in (("area_drawn", sample.mask), ("area_predicted", counted)):
            values[measure] = areas(mask, structures, spacing)
            cavity = Cavity.pack(mask == structures.index(CAVITY) + 1, spacing) if CAVITY in structures else None
            cavities.append(cavity)
        return cls(sample.frame, values, *cavities)

    @property
    def columns(self) -> dict[str, str]:
        """What a breakdown can go by."""
        return {**self.frame.columns, "patient": self.frame.patient, "case": self.frame.case, "split": self.frame.split}

    def rows(self) -> list[dict[str, object]]:
        """A row for each structure that is in either mask."""
        frame = self.frame
        where = {"case": frame.case, "frame": frame.index, "patient": frame.patient, "split": frame.split}
        rows: list[dict[str, object]] = []
        for name in self.values["dice"]:
            scores = {measure: values[name] for measure, values in self.values.items()}
            row = {**where, "structure": name, **scores, "unit": "mm" if frame.spacing else "px"}
            rows.append(row | {f"site_{key}" if key in row else key: text for key, text in frame.columns.items()})
        return rows


def summarise(frames: Sequence[FrameScores]) -> dict[str, Any]:
    """Means and 95% intervals. Where any frame has spacing, distances come from those frames alone."""
    in_mm = [each for each in frames if each.frame.spacing]
    dice = _per_patient(frames, "dice")
    structures: dict[str, dict[str, Any]] = {name: {} for name in mean_per_structure(dice.values())}
    for measure in ("dice", *Distances._fields):
        patients = dice if measure == "dice" else _per_patient(in_mm or frames, measure)
        means = mean_per_structure(patients.values())
        for name, summary in structures.items():
            summary[measure] = means.get(name)
            summary[f"{measure}_ci"] = patient_interval({name: row[name]} for row in patients.values() if name in row)
    return {
        "patients": len(dice),
        "frames": len(frames),
        "dice": site_mean(dice),
        "dice_ci": patient_interval(dice.values()),
        "structures": structures,
        "unit": "mm" if in_mm else "px",
    }


def _per_patient(frames: Sequence[FrameScores], measure: str) -> dict[str, Scores]:
    return mean_per_patient((each.frame.patient, each.values[measure]) for each in frames)
