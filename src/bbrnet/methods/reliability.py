"""How far each mask can be trusted, and the parts of `reliable-bbr` that rest on it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from PIL import Image

from bbrnet.data.frames import Sample
from bbrnet.methods.lesson import Lesson
from bbrnet.methods.memory import Kept
from bbrnet.methods.priority import boundary_score, class_presence, class_scores
from bbrnet.metrics.dice import frame_dice
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter

AUDITED_FRAMES = 2000
_SMOOTHING_SIZE = (32, 32)
_DOUBTED, _TRUSTED = 0.65, 0.85
"""Reliability, as a share of the site's upper quartile, at which trust is least and at which it is full."""


def smoothness(sample: Sample) -> float:
    """The share of a mask's outlines that is left when detail under a 32nd of the frame is smoothed away."""
    before = after = 0
    for value in range(1, 1 + len(sample.structures)):
        region = sample.mask == value
        if area := np.count_nonzero(region):
            coarse = Image.fromarray(region.astype(np.float32)).resize(_SMOOTHING_SIZE, Image.Resampling.BILINEAR)
            blurred = np.asarray(coarse.resize(region.shape[::-1], Image.Resampling.BILINEAR))
            # Keeping the area, so that small and thin structures do not melt away.
            smoothed = blurred >= np.sort(blurred[blurred > 0])[-area]
            before, after = before + _perimeter(region), after + _perimeter(smoothed)
    return min(1, after / before) if before else 1.0


def reliability(network: Network, samples: Sequence[Sample]) -> np.ndarray:
    """From 0 to 1 for each mask: its Dice with the network times its smoothness squared, pooled with its patient's.

    A hard case that is drawn well loses on the first factor only; a careless outline loses on both.
    """
    own, by_patient = [], defaultdict(list)
    for sample, labels in Segmenter(network).segment(samples):
        dice = frame_dice(labels, sample.mask, sample.structures)
        known = [value for name, value in dice.items() if name in network.structures]
        own.append(fmean(known or [1]) * smoothness(sample) ** 2)
        by_patient[sample.frame.patient].append(own[-1])
    pooled = {patient: fmean(values) for patient, values in by_patient.items()}
    return (np.array(own) + [pooled[sample.frame.patient] for sample in samples]) / 2


def trust(reliabilities: np.ndarray) -> np.ndarray:
    """From 0 to 1: how each mask compares with the site's good ones, so that a hard site is not doubted as a whole."""
    typical = np.quantile(reliabilities, 0.75)
    return np.interp(reliabilities / typical, [_DOUBTED, _TRUSTED], [0, 1]) if typical else np.ones(len(reliabilities))


def by_trust(lesson: Lesson) -> np.ndarray:
    """A sampler that seldom draws doubtful masks. Frames of a large site that were not audited go by their patient."""
    audited = _audited(lesson)
    trusts = trust(reliability(lesson.network, [lesson.samples[i] for i in audited]))
    by_patient = defaultdict(list)
    for i, value in zip(audited, trusts, strict=True):
        by_patient[lesson.samples[i].frame.patient].append(value)
    means = {patient: fmean(values) for patient, values in by_patient.items()}
    weights = np.array([means.get(sample.frame.patient, 1.0) for sample in lesson.samples])
    weights[audited] = trusts
    return np.maximum(weights, 0.05)


def keep_reliable(lesson: Lesson, count: int) -> list[Kept]:
    """Trusted masks only; each patient's best before anyone's second; best by Eq. 13 on a common scale."""
    samples = [lesson.samples[i] for i in _audited(lesson, 2 * count)]
    trusts = trust(reliability(lesson.network, samples))
    samples = [sample for sample, value in zip(samples, trusts, strict=True) if value == 1]
    classes = class_scores(class_presence(samples, lesson.network.structures))
    boundaries = np.array([boundary_score(sample.mask) for sample in samples])
    priority = lesson.memory.class_weight * _rank(classes) + lesson.memory.boundary_weight * _rank(boundaries)
    shuffled = lesson.rng.permutation(len(samples))
    order = _patients_in_turn(samples, shuffled[np.argsort(-priority[shuffled], kind="stable")])
    return [Kept(samples[i]) for i in order[:count]]


def _audited(lesson: Lesson, least: int = 0) -> np.ndarray:
    """The frames to look at: all, or for a large site a fixed number from as many patients as there are."""
    shuffled = np.random.default_rng(0).permutation(len(lesson.samples))
    return np.sort(_patients_in_turn(lesson.samples, shuffled)[: max(least, AUDITED_FRAMES)])


def _patients_in_turn(samples: Sequence[Sample], order: np.ndarray) -> np.ndarray:
    seen: Counter[str] = Counter()
    turns = []
    for patient in (samples[i].frame.patient for i in order):
        turns.append(seen[patient])
        seen[patient] += 1
    return order[np.argsort(turns, kind="stable")]


def _rank(scores: np.ndarray) -> np.ndarray:
    """The share of scores below each one."""
    return np.sort(scores).searchsorted(scores) / len(scores)


def _perimeter(region: np.ndarray) -> int:
    return int(np.count_nonzero(region[1:] != region[:-1]) + np.count_nonzero(region[:, 1:] != region[:, :-1]))
