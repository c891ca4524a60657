"""Adam, and Muon for the hidden convolutions.

`torch.optim`'s classes import the compiler, which takes over a second, and its Muon refuses convolution weights.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim.adam import adam

from bbrnet.config import Config


class OptimizerSettings(Config):
    kind: Literal["muon", "adam", "adamw"] = "muon"
    learning_rate: float = Field(1.5e-2, gt=0, le=1)
    weight_decay: float = Field(0.2, ge=0)
    """An L2 term for `adam`; decoupled for the others."""
    momentum: float = Field(0.9, ge=0, lt=1)
    iterations: int = Field(5, ge=1, le=10)
    """Of Muon's orthogonalisation."""


def orthogonalise(matrix: Tensor, iterations: int) -> Tensor:
    """Push singular values towards 1 with the Newton-Schulz iteration of Muon (Jordan et al., 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T, iterations).T
    gram = matrix @ matrix.T
    # The Gram matrix's norm bounds the largest singular value tightly, which saves an iteration.
    bound = gram.norm() + 1e-30
    matrix, gram = matrix * bound.rsqrt(), gram / bound
    for iteration in range(iterations):
        gram = matrix @ matrix.T if iteration else gram
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Optimizer:
    def __init__(self, network: nn.Module, settings: OptimizerSettings, dtype: torch.dtype) -> None:
        self.settings, self.dtype = settings, dtype
        self.weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self.hidden = {name for name, weight in self.weights.items() if settings.kind == "muon" and _is_hidden(weight)}
        self.state = {f"mean.{name}": torch.zeros_like(weight) for name, weight in self.weights.items()}
        for name in self.weights.keys() - self.hidden:
            self.state[f"square.{name}"] = torch.zeros_like(self.weights[name])
            self.state[f"step.{name}"] = torch.zeros((), device=self.weights[name].device)

    @torch.no_grad()
    def step(self, factor: float) -> None:
        """Apply the gradients at `factor` times the learning rate, and clear them."""
        rate = factor * self.settings.learning_rate
        gradients = {name: weight.grad for name, weight in self.weights.items() if weight.grad is not None}
        for name in gradients.keys() & self.hidden:
            self._muon(self.weights[name], gradients.pop(name), self.state[f"mean.{name}"], rate)
        self._adam(gradients, rate)
        for weight in self.weights.values():
            weight.grad = None

    def _muon(self, weight: Tensor, gradient: Tensor, mean: Tensor, rate: float) -> None:
        mean.lerp_(gradient, 1 - self.settings.momentum)
        direction = gradient.lerp_(mean, self.settings.momentum).to(self.dtype).permute(0, 2, 3, 1)
        matrix = orthogonalise(direction.flatten(1), self.settings.iterations)
        # This scale gives a step the typical size of Adam's, so that the two share a learning rate.
        size = 0.2 * max(matrix.shape) ** 0.5
        weight.mul_(1 - rate * self.settings.weight_decay)
        weight.permute(0, 2, 3, 1).add_(matrix.reshape(direction.shape).float(), alpha=-rate * size)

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


def _is_hidden(weight: Tensor) -> bool:
    """Heads are 1x1 with few outputs, and a first layer has few inputs."""
    return weight.ndim == 4 and min(weight.shape[:2]) >= 8 and (weight.shape[2] > 1 or weight.shape[0] >= 32)
