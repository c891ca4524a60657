"""The paper's scores for a mask: Eq. 8-13 and 15."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bbrnet.data.frames import IGNORE, Pixels, Sample


def boundary_map(masks: Tensor) -> Tensor:
    """Eq. 8 for (N, H, W) labels: where a 3x3 neighbourhood holds more than one value. The image's edge is none."""
    tall = torch.cat([masks[:, :1], masks, masks[:, -1:]], 1)
    padded = torch.cat([tall[:, :, :1], tall, tall[:, :, -1:]], 2)
    # A neighbourhood is uniform if each of its rows is, and so is its middle column.
    middle = padded[:, :, 1:-1]
    across = (padded[:, :, :-2] != middle) | (padded[:, :, 2:] != middle)
    return across[:, :-2] | across[:, 1:-1] | across[:, 2:] | (middle[:, :-2] != masks) | (middle[:, 2:] != masks)


def boundary_score(mask: Pixels) -> float:
    """Eq. 9: the share of pixels on a boundary."""
    labels = torch.from_numpy(np.where(mask == IGNORE, 0, mask))
    return int(boundary_map(labels[None]).count_nonzero()) / mask.size


def class_presence(samples: Sequence[Sample], structures: tuple[str, ...]) -> np.ndarray:
    """c(y) of Eq. 10: for each frame, whether it holds background and each of `structures`."""
    masks = (sample.labels(structures) for sample in samples)
    rows = [[(mask == value).any() for value in range(1 + len(structures))] for mask in masks]
    return np.array(rows, bool).reshape(len(samples), 1 + len(structures))


def class_weights(presence: np.ndarray) -> np.ndarray:
    """Eq. 10, 11 and 23: one over the number of frames that hold each class; 0 for an absent class."""
    counts = presence.sum(0)
    return np.divide(1, counts, out=np.zeros(len(counts)), where=counts > 0)


def class_scores(presence: np.ndarray) -> np.ndarray:
    """Eq. 12 for each frame."""
    return presence @ class_weights(presence)


def priorities(samples: Sequence[Sample], structures: tuple[str, ...], alpha: float, beta: float) -> np.ndarray:
    """Eq. 13 for each frame."""
    boundary = np.array([boundary_score(sample.mask) for sample in samples])
    return alpha * class_scores(class_presence(samples, structures)) + beta * boundary


def probabilities(weights: np.ndarray, exponent: float = 1.0) -> np.ndarray:
    """Eq. 15. Where every weight is 0, all are equally likely."""
    scaled = weights**exponent if weights.any() else np.ones(len(weights))
    return scaled / scaled.sum()
