"""A network's Dice on some frames."""

from collections.abc import Iterable

from bbrnet.data.frames import Sample
from bbrnet.metrics.dice import Scores, frame_dice, mean_per_patient
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter


def score(network: Network, samples: Iterable[Sample], *, quick: bool = False) -> dict[str, Scores]:
    """Each patient's Dice for each structure that their site draws, at the size of the samples."""
    return mean_per_patient(
        (sample.frame.patient, frame_dice(labels, sample.mask, sample.structures))
        for sample, labels in Segmenter(network, quick=quick).segment(samples)
    )
