"""Eq. 16-21, and what becomes of them where a site leaves a structure undrawn."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bbrnet.data.frames import IGNORE, Sample
from bbrnet.methods.lesson import Batch, Lesson
from bbrnet.methods.priority import boundary_map, class_presence, class_weights
from bbrnet.methods.settings import LossSettings
from bbrnet.networks.base import Network, Output

Loss = Callable[[Output, Batch], Tensor]
EPSILON = 1e-6


def merge_undrawn(probabilities: Tensor, drawn: Tensor) -> Tensor:
    """The marginal loss's view: what a site does not draw, it calls background."""
    classes = torch.eye(drawn.shape[1], device=drawn.device)
    merge = drawn[:, None] * classes + (1 - drawn)[:, None] * classes[:, :1]
    return (merge @ probabilities.flatten(2)).view_as(probabilities)


def cross_entropy(probabilities: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """Eq. 17 for one-hot `truth`, as a mean over pixels weighted by their class (Eq. 23)."""
    per_class = (truth * (probabilities + 1e-30).log()).sum((0, 2, 3))
    return -(per_class @ weights) / (truth.sum((0, 2, 3)) @ weights).clamp(min=EPSILON)


def dice_loss(probabilities: Tensor, truth: Tensor, drawn: Tensor, per_frame: bool) -> Tensor:
    """Eq. 18 for each drawn class, background included, then averaged."""
    overlap, total = (probabilities * truth).sum((2, 3)), probabilities.sum((2, 3)) + truth.sum((2, 3))
    if not per_frame:
        overlap, total, drawn = overlap.sum(0), total.sum(0), drawn.amax(0)
    return ((1 - 2 * overlap / (total + EPSILON)) * drawn).sum() / drawn.sum()


def segmentation_loss(logits: Tensor, batch: Batch, weights: Tensor, per_frame: bool) -> Tensor:
    """Eq. 16, in float32. Pixels that nobody drew match no class, and so count nowhere."""
    classes = torch.arange(logits.shape[1], device=logits.device, dtype=batch.masks.dtype)[:, None, None]
    truth = (batch.masks[:, None] == classes).float()
    probabilities = merge_undrawn(logits.contiguous().softmax(1, torch.float32), batch.drawn)
    known = probabilities * truth.sum(1, keepdim=True)
    return cross_entropy(probabilities, truth, weights) + dice_loss(known, truth, batch.drawn, per_frame)


def boundary_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Eq. 19. The background of a frame with undrawn structures may hide their edges, so it is left out."""
    edges = boundary_map(batch.masks)
    complete = batch.drawn.bool().all(1)[:, None, None]
    ignored = batch.masks == IGNORE
    known = (complete | edges | (batch.masks > 0)) & ~(ignored | boundary_map(ignored))
    return functional.binary_cross_entropy_with_logits(logits[:, 0].float(), edges.float(), known.float())


def task_loss(output: Output, batch: Batch, weights: Tensor, settings: LossSettings) -> Tensor:
    """Line 5 of Algorithm 1; for replayed frames, Eq. 20."""
    loss = segmentation_loss(output.logits, batch, weights, settings.dice == "frame")
    if output.boundary is None or not settings.boundary:
        return loss
    return loss + settings.boundary * boundary_loss(output.boundary, batch)


def cross_entropy_weights(samples: list[Sample], network: Network) -> Tensor:
    """Eq. 23, scaled to mean 1. A structure that only some sites draw is not rare for that."""
    drawn = np.array([[True, *(name in sample.structures for name in network.structures)] for sample in samples])
    weights = class_weights(class_presence(samples, network.structures)) * drawn.sum(0)
    device = next(network.parameters()).device
    return torch.tensor(weights / max(weights.mean(), EPSILON), dtype=torch.float32, device=device)


def total_loss(lesson: Lesson) -> Loss:
    """Eq. 21."""
    current = cross_entropy_weights(lesson.samples, lesson.network)
    replayed = cross_entropy_weights(lesson.replayed, lesson.network) if lesson.replayed else None

    def loss(output: Output, batch: Batch) -> Tensor:
        def task(rows: slice, weights: Tensor) -> Tensor:
            return task_loss(output.rows(rows), batch.rows(rows), weights, lesson.loss)

        new = task(slice(batch.new), current)
        return new if replayed is None else new + lesson.loss.replay * task(slice(batch.new, None), replayed)

    return loss
