"""The memory of `reliable-bbr`: trusted frames that between them stand for the whole site."""

import numpy as np
import torch
from torch import Tensor

from bbrnet.methods.lesson import Lesson
from bbrnet.methods.memory import Kept
from bbrnet.methods.priority import class_presence, class_scores
from bbrnet.methods.reliability import AUDITED_FRAMES, audit, patients_in_turn, to_audit, trust

_COVERING = 128
"""Beyond so many frames the site is covered, and the rest are taken patient by patient."""


def keep_reliable(lesson: Lesson, count: int) -> list[Kept]:
    samples = [lesson.samples[i] for i in to_audit(lesson.samples, max(AUDITED_FRAMES, 2 * count))]
    reliability, looks = audit(lesson.network, samples)
    presence = class_presence(samples, lesson.network.structures)
    trusted = _trusted(reliability, presence)
    pool = trusted[:AUDITED_FRAMES]
    best = pool[cover(looks[pool], class_scores(presence[pool]), min(count, _COVERING))]
    order = patients_in_turn(samples, np.concatenate([best, trusted[~np.isin(trusted, best)]]))
    return [Kept(samples[i]) for i in order[:count]]


def cover(looks: Tensor, weights: np.ndarray, count: int) -> list[int]:
    """Greedy k-medoids: each pick most lowers the weighted squared distance from every frame to its nearest pick."""
    distances = torch.cdist(looks, looks).square() * torch.tensor(weights, dtype=looks.dtype)
    nearest, picks = distances.amax(0), list[int]()
    for _ in range(min(count, len(looks))):
        remaining = torch.minimum(distances, nearest).sum(1)
        remaining[picks] = torch.inf
        picks.append(int(remaining.argmin()))
        nearest = torch.minimum(nearest, distances[picks[-1]])
    return picks


def _trusted(reliability: np.ndarray, presence: np.ndarray) -> np.ndarray:
    """Fully trusted frames. A structure that is hard everywhere keeps its best frames all the same."""
    trusted = trust(reliability) == 1
    for holds in presence.T[presence.any(0)]:
        trusted[holds] |= trust(reliability[holds]) == 1
    return np.flatnonzero(trusted)
