"""What training and inference ask of a network."""

from typing import NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from bbrnet.data.frames import Shape


class Output(NamedTuple):
    """Eq. 22. The maps may be coarser than the input; they cover the same field of view."""

    logits: Tensor
    """(N, 1 + structures, h, w), background first."""
    boundary: Tensor | None = None
    """(N, 1, h, w) logits."""

    def rows(self, rows: slice) -> "Output":
        return Output(self.logits[rows], None if self.boundary is None else self.boundary[rows])


class Network(nn.Module):
    """Takes (N, 1, h, w) grey values from 0 to 255 at `shape`. Channel `i + 1` of its logits is `structures[i]`."""

    def __init__(self, structures: tuple[str, ...], shape: Shape) -> None:
        super().__init__()
        self.structures = structures
        self.shape = shape

    def forward(self, grey: Tensor) -> Output:
        raise NotImplementedError

    def grow(self, structures: tuple[str, ...]) -> None:
        """Add an output for each of these structures that is new, keeping the existing ones."""
        raise NotImplementedError

    def infer(self, grey: Tensor) -> Output:
        """The output for frames of any size."""
        return self(self.resize_input(grey))

    def resize_input(self, grey: Tensor) -> Tensor:
        return functional.interpolate(grey, self.shape, mode="bilinear", antialias=True)

    def resize_logits(self, logits: Tensor, shape: Shape) -> Tensor:
        return functional.interpolate(logits, shape, mode="bilinear")


def before_growth(old: Tensor | np.ndarray) -> tuple[slice, ...]:
    """Where an earlier version of a weight lies in one that `grow` may have enlarged."""
    return tuple(map(slice, old.shape))
