"""How good a prediction is likely to be, with no mask to compare it with."""

import torch
from torch import Tensor

from bbrnet.networks.segmenter import most_likely


def confidence(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The Dice that the labels would get if the probabilities were the truth: (N,) in all, and (N, structures)."""
    probabilities = logits.softmax(1)[:, 1:].flatten(2)
    labels = most_likely(logits).flatten(1)[:, None] == torch.arange(1, logits.shape[1], device=logits.device)[:, None]
    return _expected_dice(probabilities.flatten(1), labels.flatten(1)), _expected_dice(probabilities, labels)


def _expected_dice(probabilities: Tensor, labels: Tensor) -> Tensor:
    area = labels.sum(-1)
    dice = 2 * (probabilities * labels).sum(-1) / (probabilities.sum(-1) + area)
    # Finding nothing is as doubtful as the likeliest pixel is near to being found.
    return torch.where(area > 0, dice, (1 - 2 * probabilities.amax(-1)).clamp(min=0))
