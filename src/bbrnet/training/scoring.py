"""A network's Dice on some frames."""

from collections.abc import Iterable

from bbrnet.data.frames import Sample
from bbrnet.metrics.dice import Scores, frame_dice, mean_per_patient
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter

Frames = list[tuple[str, Scores]]
"""Each frame's patient and Dice, in order."""


def score(network: Network, samples: Iterable[Sample], *, quick: bool = False) -> dict[str, Scores]:
    """Each patient's Dice for each structure that their site draws, at the size of the samples."""
    return mean_per_patient(score_frames(network, samples, quick=quick))


def score_frames(network: Network, samples: Iterable[Sample], *, quick: bool = False) -> Frames:
    segmented = Segmenter(network, quick=quick).segment(samples)
    return [(sample.frame.patient, frame_dice(labels, sample.mask, sample.structures)) for sample, labels in segmented]
