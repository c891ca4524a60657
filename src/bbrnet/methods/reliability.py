"""How far each mask can be trusted, and a sampler that follows from it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np
from PIL import Image

from bbrnet.data.frames import Sample
from bbrnet.methods.lesson import Lesson
from bbrnet.methods.memory import in_turn
from bbrnet.metrics.dice import mean_dice
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter

AUDITED_FRAMES = 2000
_LEAST_WEIGHT = 0.05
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
    """From 0 to 1: each mask's Dice with the network times its smoothness squared, pooled with its patient's.

    A hard case that is drawn well loses on the first factor only; a careless outline loses on both.
    """
    outlined = Segmenter(network, quick=True).segment(samples)
    own = [mean_dice(sample, labels) * smoothness(sample) ** 2 for sample, labels in outlined]
    pooled = _patient_means(samples, own)
    return (np.array(own) + [pooled[sample.frame.patient] for sample in samples]) / 2


def trust(reliabilities: np.ndarray) -> np.ndarray:
    """From 0 to 1: how each mask compares with the site's good ones, so that a hard site is not doubted as a whole."""
    typical = np.quantile(reliabilities, 0.75)
    return np.interp(reliabilities / typical, [_DOUBTED, _TRUSTED], [0, 1]) if typical else np.ones(len(reliabilities))


def stand_apart(values: np.ndarray) -> np.ndarray:
    """The values below Otsu's threshold, if a clear valley parts them from the rest. A mere tail gives none."""
    ordered, below = np.sort(values), np.arange(1, len(values))
    if ordered[0] == ordered[-1]:
        return np.zeros(len(values), bool)
    between = (ordered - ordered.mean()).cumsum()[:-1] ** 2 / (below * (len(values) - below))
    low = values <= ordered[between.argmax()]
    centre, gap = values[low].mean(), values[~low].mean() - values[low].mean()
    peak, valley = (np.count_nonzero(abs(values - place) < gap / 6) for place in (centre, centre + gap / 2))
    # Three standard deviations of a difference between two counts.
    return low & (peak - valley > 3 * (peak + valley) ** 0.5)


def by_trust(lesson: Lesson) -> np.ndarray:
    """A sampler that seldom draws careless masks: those that are both doubtful and of a distinctly ragged group.

    Doubt alone would starve the hard cases, and raggedness alone the lesions that really are ragged.
    """
    weights, audited = np.ones(len(lesson.samples)), to_audit(lesson.samples, AUDITED_FRAMES)
    samples = [lesson.samples[i] for i in audited]
    if (ragged := stand_apart(np.array([smoothness(sample) for sample in samples]))).any():
        trusts = np.where(ragged, trust(reliability(lesson.network, samples)), 1)
        # Frames of a large site that were not audited go by their patient.
        means = _patient_means(samples, trusts)
        weights[:] = [means.get(sample.frame.patient, 1.0) for sample in lesson.samples]
        weights[audited] = trusts
    return np.maximum(weights, _LEAST_WEIGHT)


def to_audit(samples: Sequence[Sample], most: int) -> np.ndarray:
    """The frames to look at, from as many patients as there are."""
    return patients_in_turn(samples, np.random.default_rng(0).permutation(len(samples)))[:most]


def patients_in_turn(samples: Sequence[Sample], order: np.ndarray) -> np.ndarray:
    """Reorder so that each patient's first frame comes before anyone's second."""
    return order[in_turn(samples[i].frame.patient for i in order)]


def _patient_means(samples: Sequence[Sample], values: Iterable[float]) -> dict[str, float]:
    by_patient = defaultdict(list)
    for sample, value in zip(samples, values, strict=True):
        by_patient[sample.frame.patient].append(value)
    return {patient: fmean(column) for patient, column in by_patient.items()}


def _perimeter(region: np.ndarray) -> int:
    return int(np.count_nonzero(region[1:] != region[:-1]) + np.count_nonzero(region[:, 1:] != region[:, :-1]))
