"""The previous version of the network, as a teacher."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from bbrnet.methods.lesson import Batch, Lesson
from bbrnet.methods.losses import Loss
from bbrnet.networks.base import Output
from bbrnet.networks.segmenter import Segmenter

_LOST, _COMPETENT = 0.6, 0.8


def teacher_of(lesson: Lesson) -> Callable[[Tensor], Tensor]:
    """The previous network's logits for a batch of images."""
    assert lesson.previous is not None
    network = Segmenter(lesson.previous).network
    return lambda images: network(images).logits.float().contiguous()


def divergence(logits: Tensor, target: Tensor) -> Tensor:
    """Each pixel's Kullback-Leibler divergence from the target's distribution."""
    wanted = target.log_softmax(1)
    return (wanted.exp() * (wanted - logits.contiguous().log_softmax(1))).sum(1)


def follow_teacher(lesson: Lesson) -> Loss:
    """Follow the previous network on replayed frames, and on the structures that a frame leaves undrawn."""
    assert lesson.previous is not None
    teacher, taught = teacher_of(lesson), set(lesson.previous.structures)
    # New frames that draw all that the teacher knows need not be shown to it.
    spared = bool(lesson.replayed) and all(taught.issubset(sample.structures) for sample in lesson.samples)

    def penalty(output: Output, whole: Batch) -> Tensor:
        shown = slice(whole.new if spared else 0, None)
        batch = whole.rows(shown)
        target = teacher(batch.images)
        known = target.shape[1]
        logits = _as_taught(output.logits[shown].float(), known)
        # Within a frame's background, how the probability divides between background and undrawn structures.
        hidden = 1e4 * functional.pad(batch.drawn[:, 1:known], (1, 0))[:, :, None, None]
        undrawn = divergence(logits - hidden, target - hidden) * (batch.masks == 0) * _competence(target, batch.masks)
        # With nothing to replay, the new frames are all that the teacher can be asked about.
        rows = slice(batch.new if lesson.replayed else 0, None)
        share = len(batch.images) / len(whole.images)
        return lesson.loss.teacher * (share * undrawn.mean() + divergence(logits[rows], target[rows]).mean())

    return penalty


def _as_taught(logits: Tensor, known: int) -> Tensor:
    """New structures are background to the teacher (Cermelli et al., 2020). Left out, they shrink at earlier sites."""
    if logits.shape[1] == known:
        return logits
    background = torch.cat([logits[:, :1], logits[:, known:]], 1).logsumexp(1, keepdim=True)
    return torch.cat([background, logits[:, 1:known]], 1)


def _competence(target: Tensor, masks: Tensor) -> Tensor:
    """From 0 to 1 for each frame. A teacher that misses what is drawn is not believed about what is not."""
    truth = masks[:, None] == torch.arange(1, target.shape[1], device=masks.device)[:, None, None]
    found, drawn = ((part.sum((1, 2, 3)) + 1) for part in (target.softmax(1)[:, 1:] * truth, truth))
    return ((found / drawn - _LOST) / (_COMPETENT - _LOST)).clamp(0, 1)[:, None, None]
