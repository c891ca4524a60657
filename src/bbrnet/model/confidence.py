"""How good a prediction is likely to be, with no mask to compare it with."""

import torch
from torch import Tensor

from bbrnet.networks.segmenter import most_likely


def confidence(logits: Tensor) -> Tensor:
    """For each frame, the Dice that its labels would get if its probabilities were the truth."""
    probabilities = logits.softmax(1)[:, 1:]
    values = torch.arange(1, logits.shape[1], device=logits.device)[:, None, None]
    labels = most_likely(logits)[:, None] == values
    areas = labels.sum((2, 3))
    dice = 2 * (probabilities * labels).sum((2, 3)) / (probabilities.sum((2, 3)) + areas).clamp(min=1e-6)
    # A structure that is not found counts as missed in so far as its likeliest pixel suggests that it is there.
    weights = torch.where(areas > 0, 1, 2 * probabilities.amax((2, 3)))
    found = (dice * weights).sum(1) / weights.sum(1).clamp(min=1e-6)
    return torch.where(areas.any(1), found, 1 - weights.amax(1))
