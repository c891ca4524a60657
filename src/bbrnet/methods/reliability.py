"""How far each mask can be trusted."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from bbrnet.data.frames import Sample
from bbrnet.metrics.dice import frame_dice
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter


def reliability(network: Network, samples: Sequence[Sample]) -> np.ndarray:
    """Each mask's agreement with the network, from 0 to 1."""
    scores = (frame_dice(labels, s.mask, s.structures) for s, labels in Segmenter(network).segment(samples))
    return np.array([fmean(frame.values()) if frame else 1.0 for frame in scores])
