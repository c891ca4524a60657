"""Adam, and Muon for the hidden convolutions.

`torch.optim`'s classes import the compiler, which takes over a second, and its Muon refuses convolution weights.
"""

from collections import defaultdict
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim.adam import adam

from bbrnet.config import Config

_QUINTICS = ((7.2374, -19.6197, 13.7869), (2.8963, -2.0923, 0.4378), (2.0406, -1.3929, 0.3692))
"""Each is the best ax + bx^3 + cx^5 for what the last one left. Together they take 0.03 to 1 to within 5% of 1."""


class OptimizerSettings(Config):
    kind: Literal["muon", "adam", "adamw"] = "muon"
    learning_rate: float = Field(2e-2, gt=0, le=1)
    weight_decay: float = Field(0.2, ge=0)
    """An L2 term for `adam`; decoupled for the others."""
    momentum: float = Field(0.8, ge=0, lt=1)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of wide matrices towards 1, by Muon's Newton-Schulz iteration (Jordan et al., 2024).

    It runs on their small Gram matrices, which is several times cheaper but needs float32.
    """
    gram = (matrices @ matrices.mT).float()
    # The Gram matrix's norm bounds the largest singular value tightly, which saves an iteration.
    bound = torch.linalg.matrix_norm(gram, keepdim=True) + 1e-30
    gram /= bound
    product = bound.rsqrt()
    for iteration, (a, b, c) in enumerate(_QUINTICS):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        product = factor.bmm(product) if iteration else factor * product
        if iteration + 1 < len(_QUINTICS):
            gram = factor.bmm(gram).bmm(factor)
    return product.to(matrices.dtype) @ matrices


class Stack:
    """Weights whose matrices are equally high, padded with zeros to one width so that Muon takes them all at once."""

    def __init__(self, weights: list[Tensor], dtype: torch.dtype) -> None:
        self.weights, self.dtype, sides = weights, dtype, [_sides(weight) for weight in weights]
        self.mean = weights[0].new_zeros(len(weights), *max(sides))
        self.direction = torch.zeros_like(self.mean)
        self.slots = [_shaped_like(matrix, weight) for matrix, weight in zip(self.direction, weights, strict=True)]
        # This scale gives a step the typical size of Adam's, so that the two share a learning rate.
        self.sizes = [0.2 * width**0.5 for _, width in sides]

    def step(self, rate: float, settings: OptimizerSettings) -> None:
        for slot, weight in zip(self.slots, self.weights, strict=True):
            slot.zero_() if weight.grad is None else slot.copy_(weight.grad)
        self.mean.lerp_(self.direction, 1 - settings.momentum)
        self.direction.copy_(orthogonalise(self.direction.lerp_(self.mean, settings.momentum).to(self.dtype)))
        for slot, weight, size in zip(self.slots, self.weights, self.sizes, strict=True):
            if weight.grad is not None:
                weight.mul_(1 - rate * settings.weight_decay).add_(slot, alpha=-rate * size)


class Optimizer:
    def __init__(self, network: nn.Module, settings: OptimizerSettings, dtype: torch.dtype = torch.float32) -> None:
        """`dtype` is that of Muon's large matrix products."""
        self.settings = settings
        self.weights: dict[str, Tensor] = {name: w for name, w in network.named_parameters() if w.requires_grad}
        self.plain: dict[str, Tensor] = {}
        hidden = defaultdict[int, list[Tensor]](list)
        for name, weight in self.weights.items():
            if settings.kind == "muon" and _is_hidden(weight):
                hidden[_sides(weight)[0]].append(weight)
            else:
                self.plain[name] = weight
        self.stacks = {height: Stack(weights, dtype) for height, weights in hidden.items()}
        self.state = {f"stack.{height}": stack.mean for height, stack in self.stacks.items()}
        for name, weight in self.plain.items():
            self.state |= {f"{kind}.{name}": torch.zeros_like(weight) for kind in ("mean", "square")}
            self.state[f"step.{name}"] = torch.zeros((), device=weight.device)

    @torch.no_grad()
    def step(self, factor: float) -> None:
        """Apply the gradients at `factor` times the learning rate, and clear them."""
        rate = factor * self.settings.learning_rate
        for stack in self.stacks.values():
            stack.step(rate, self.settings)
        self._adam({name: weight.grad for name, weight in self.plain.items() if weight.grad is not None}, rate)
        for weight in self.weights.values():
            weight.grad = None

    def _adam(self, gradients: dict[str, Tensor], rate: float) -> None:
        means, squares, steps = ([self.state[f"{k}.{name}"] for name in gradients] for k in ("mean", "square", "step"))
        adam(
            [self.weights[name] for name in gradients],
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=self.settings.momentum,
            beta2=0.999,
            eps=1e-8,
            lr=rate,
            weight_decay=0.0 if self.settings.kind == "muon" else self.settings.weight_decay,
            decoupled_weight_decay=self.settings.kind == "adamw",
        )


def _sides(weight: Tensor) -> list[int]:
    """The height and width of a convolution's weights as a wide matrix."""
    return sorted((len(weight), weight[0].numel()))


def _shaped_like(padded: Tensor, weight: Tensor) -> Tensor:
    """A view of a matrix in the shape of a channels-last weight."""
    matrix = padded[:, : _sides(weight)[1]]
    rows = matrix if len(matrix) == len(weight) else matrix.T
    return rows.unflatten(1, (*weight.shape[2:], -1)).permute(0, 3, 1, 2)


def _is_hidden(weight: Tensor) -> bool:
    """Heads are 1x1 with few outputs, and a first layer has few inputs."""
    return weight.ndim == 4 and min(weight.shape[:2]) >= 8 and (weight.shape[2] > 1 or weight.shape[0] >= 32)
