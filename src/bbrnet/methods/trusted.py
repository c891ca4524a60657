"""The memory of `reliable-bbr`: trusted frames from many patients, with room for rare structures."""

import numpy as np

from bbrnet.methods.lesson import Lesson
from bbrnet.methods.memory import Kept
from bbrnet.methods.priority import class_presence, class_scores
from bbrnet.methods.reliability import AUDITED_FRAMES, patients_in_turn, reliability, to_audit, trust


def keep_reliable(lesson: Lesson, count: int) -> list[Kept]:
    samples = [lesson.samples[i] for i in to_audit(lesson.samples, max(AUDITED_FRAMES, 2 * count))]
    presence = class_presence(samples, lesson.network.structures)
    trusted = lesson.rng.permutation(_trusted(reliability(lesson.network, samples), presence))
    order = patients_in_turn(samples, trusted[apportion(presence[trusted])])
    return [Kept(samples[i]) for i in order[:count]]


def apportion(presence: np.ndarray) -> np.ndarray:
    """An order in which, wherever it is cut, each set of structures has its share of the class score of Eq. 12."""
    scores, turns = class_scores(presence), np.zeros(len(presence))
    for kind in np.unique(presence, axis=0):
        alike = (presence == kind).all(1)
        turns[alike] = (np.arange(alike.sum()) + 0.5) / max(scores[alike].sum(), 1e-12)
    return turns.argsort(kind="stable")


def _trusted(reliabilities: np.ndarray, presence: np.ndarray) -> np.ndarray:
    """Fully trusted frames. A structure that is hard everywhere keeps its best frames all the same."""
    trusted = trust(reliabilities) == 1
    for holds in presence.T[presence.any(0)]:
        trusted[holds] |= trust(reliabilities[holds]) == 1
    return np.flatnonzero(trusted)
