"""EWC, LwF and DER++, which the paper cites."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bbrnet.errors import InputError
from bbrnet.methods.lesson import Batch, Lesson
from bbrnet.methods.losses import Loss
from bbrnet.methods.teacher import divergence, teacher_of
from bbrnet.networks.base import Output, before_growth

_FISHER_FRAMES = 128
_TEMPERATURE = 2.0


def fisher_information(lesson: Lesson) -> dict[str, np.ndarray]:
    """The diagonal Fisher information of the site, with labels sampled from the network, added to earlier sites'."""
    network = deepcopy(lesson.network).eval()
    weights = dict(network.named_parameters())
    fisher = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    picks = lesson.rng.permutation(len(lesson.samples))[:_FISHER_FRAMES]
    device = next(network.parameters()).device
    for i in picks:
        logits = network(torch.tensor(lesson.samples[i].image, dtype=torch.float32, device=device)[None, None]).logits
        noise = torch.tensor(lesson.rng.gumbel(size=logits.shape), dtype=torch.float32, device=device)
        labels = (logits + noise).argmax(1)
        # Pixels are sampled independently, so this scale gives the information in one of them.
        loss = functional.cross_entropy(logits, labels, reduction="sum") / labels.numel() ** 0.5
        gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
        for total, gradient in zip(fisher.values(), gradients, strict=True):
            total += gradient.square() / len(picks)
    state = {name: total.cpu().numpy() for name, total in fisher.items()}
    for name, earlier in lesson.state.items():
        state[name][before_growth(earlier)] += earlier
    return state


def elastic_penalty(lesson: Lesson) -> Loss:
    """EWC (Kirkpatrick et al., 2017): hold each weight near its last value, as firmly as it mattered."""
    assert lesson.previous is not None
    if not lesson.state:
        raise InputError("ewc needs what it records of the earlier sites, so they must have been learnt with ewc too.")
    weights, anchors = dict(lesson.network.named_parameters()), lesson.previous.state_dict()
    fisher = {name: torch.tensor(array, device=weights[name].device) for name, array in lesson.state.items()}

    def penalty(output: Output, batch: Batch) -> Tensor:
        moves = (weights[name][before_growth(firm)] - anchors[name] for name, firm in fisher.items())
        terms = [(firm * move.square()).sum() for firm, move in zip(fisher.values(), moves, strict=True)]
        return lesson.loss.ewc / 2 * sum(terms, output.logits.new_zeros((), dtype=torch.float32))

    return penalty


def distil_new_frames(lesson: Lesson) -> Loss:
    """LwF (Li and Hoiem, 2017): on the new site's frames, stay near the previous network's softened output."""
    teacher = teacher_of(lesson)

    def penalty(output: Output, batch: Batch) -> Tensor:
        target = teacher(batch.images[: batch.new])
        logits = output.logits[: batch.new, : target.shape[1]].float()
        return lesson.loss.lwf * _TEMPERATURE**2 * divergence(logits / _TEMPERATURE, target / _TEMPERATURE).mean()

    return penalty


def match_replayed_logits(lesson: Lesson) -> Loss:
    """DER++ (Buzzega et al., 2020). The previous network stands in for stored logits, which a warp would spoil."""
    teacher = teacher_of(lesson)

    def penalty(output: Output, batch: Batch) -> Tensor:
        if batch.new == len(batch.images):
            return output.logits.new_zeros(())
        target = teacher(batch.images[batch.new :])
        return lesson.loss.der * functional.mse_loss(output.logits[batch.new :, : target.shape[1]].float(), target)

    return penalty
