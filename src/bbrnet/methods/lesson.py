"""What the parts of a method get to see."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from bbrnet.data.frames import Sample
from bbrnet.methods.settings import LossSettings, MemorySettings
from bbrnet.networks.base import Network


@dataclass(frozen=True)
class Lesson:
    """One site being learnt."""

    samples: list[Sample]
    """Its training frames, at the network's shape."""
    network: Network
    """The network in training."""
    previous: Network | None
    """The network as it was before this site; None for the first site."""
    replayed: list[Sample]
    """The frames in memory from earlier sites."""
    state: dict[str, np.ndarray]
    """What the method's `consolidate` kept after the previous site."""
    memory: MemorySettings
    loss: LossSettings
    rng: np.random.Generator


class Batch(NamedTuple):
    """Augmented frames on the device: the new site's first, then those replayed."""

    images: Tensor
    """(N, 1, H, W) grey values, 0 to 255."""
    masks: Tensor
    """(N, h, w) labels in the network's numbering, at the size of its logits."""
    drawn: Tensor
    """(N, 1 + structures): 1 for background and for each structure that the frame's site draws, else 0."""
    new: int
    """How many frames are the new site's."""

    def rows(self, rows: slice) -> "Batch":
        new = len(range(self.new)[rows])
        return Batch(self.images[rows], self.masks[rows], self.drawn[rows], new)
