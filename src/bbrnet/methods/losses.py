"""Eq. 16-21, and what becomes of them where a site leaves a structure undrawn."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from bbrnet.data.frames import IGNORE
from bbrnet.methods.lesson import Batch, Lesson
from bbrnet.methods.priority import boundary_map, class_presence, class_weights
from bbrnet.methods.settings import LossSettings
from bbrnet.networks.base import Output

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
    probabilities = merge_undrawn(logits.float().contiguous().softmax(1), batch.drawn)
    known = probabilities * truth.sum(1, keepdim=True)
    return cross_entropy(probabilities, truth, weights) + dice_loss(known, truth, batch.drawn, per_frame)


def boundary_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Eq. 19. The background of a frame with undrawn structures may hide their edges, so it is left out."""
    edges = boundary_map(batch.masks)
    complete = batch.drawn.bool().all(1)[:, None, None]
    ignored = batch.masks == IGNORE
    known = (complete | edges | (batch.masks > 0)) & ~(ignored | boundary_map(ignored.view(torch.uint8)))
    return functional.binary_cross_entropy_with_logits(logits[:, 0].float(), edges.float(), known.float())


def task_loss(output: Output, batch: Batch, weights: Tensor, settings: LossSettings) -> Tensor:
    """Line 5 of Algorithm 1; for replayed frames, Eq. 20."""
    loss = segmentation_loss(output.logits, batch, weights, settings.dice == "frame")
    if output.boundary is None or not settings.boundary:
        return loss
    return loss + settings.boundary * boundary_loss(output.boundary, batch)


def cross_entropy_weights(lesson: Lesson) -> Tensor:
    """Eq. 23 over the frames being trained on, scaled to mean 1."""
    weights = class_weights(class_presence(lesson.samples + lesson.replayed, lesson.network.structures))
    device = next(lesson.network.parameters()).device
    return torch.tensor(weights / max(weights.mean(), EPSILON**2), dtype=torch.float32, device=device)


def total_loss(lesson: Lesson) -> Loss:
    """Eq. 21."""
    weights = cross_entropy_weights(lesson)

    def loss(output: Output, batch: Batch) -> Tensor:
        def task(rows: slice) -> Tensor:
            return task_loss(output.rows(rows), batch.rows(rows), weights, lesson.loss)

        current = task(slice(batch.new))
        return current + lesson.loss.replay * task(slice(batch.new, None)) if len(batch.masks) > batch.new else current

    return loss
