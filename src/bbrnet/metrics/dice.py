"""Dice per frame and structure (Eq. 24-25), and its averages by patient."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

import numpy as np

from bbrnet.data.frames import IGNORE, Pixels, Sample

Scores = dict[str, float]
"""A value for each structure. Structures with no value are left out."""


def frame_dice(predicted: Pixels, drawn: Pixels, structures: tuple[str, ...]) -> Scores:
    """Eq. 25 for two masks numbered by `structures`. A structure absent from both is skipped."""
    known = drawn != IGNORE
    scores = {}
    for value, name in enumerate(structures, 1):
        guess, truth = (predicted == value) & known, drawn == value
        if total := np.count_nonzero(guess) + np.count_nonzero(truth):
            scores[name] = float(2 * np.count_nonzero(guess & truth) / total)
    return scores


def mean_dice(sample: Sample, predicted: Pixels) -> float:
    """One frame's Dice over its structures. Rightly finding none scores 1."""
    return fmean(frame_dice(predicted, sample.mask, sample.structures).values() or [1])


def mean_per_structure(rows: Iterable[Mapping[str, float]]) -> Scores:
    """Average each structure over the rows that have it."""
    values = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            values[name].append(value)
    return {name: fmean(column) for name, column in values.items()}


def mean_per_patient(frames: Iterable[tuple[str, Scores]]) -> dict[str, Scores]:
    """Average (patient, scores) pairs within each patient."""
    rows = defaultdict(list)
    for patient, scores in frames:
        rows[patient].append(scores)
    return {patient: mean_per_structure(scores) for patient, scores in rows.items()}


def site_mean(patients: Mapping[str, Mapping[str, float]]) -> float:
    """The headline figure: the mean over patients, then over structures. NaN where nothing was scored."""
    structures = mean_per_structure(patients.values())
    return fmean(structures.values()) if structures else math.nan
