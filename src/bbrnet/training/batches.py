"""The frames of each step. They depend on the seed and the step alone, so a run resumes exactly."""

import numpy as np
import torch

from bbrnet.data.frames import Sample
from bbrnet.methods.lesson import Batch
from bbrnet.methods.memory import Kept, replay_probabilities
from bbrnet.methods.priority import probabilities
from bbrnet.networks.base import Network
from bbrnet.training.augment import augment, to_device
from bbrnet.training.settings import Settings


def draw_epoch(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffled indices, each as often as its weight asks, to within one. Equal weights give a plain shuffle."""
    shuffled = rng.permutation(len(weights))
    edges = probabilities(weights[shuffled]).cumsum()
    picks = edges.searchsorted((np.arange(count) + rng.random()) / count * edges[-1], side="right")
    return rng.permutation(shuffled[picks])


class Batches:
    def __init__(self, samples: list[Sample], memory: list[Kept], network: Network, settings: Settings) -> None:
        self.samples, self.memory, self.settings = samples, memory, settings
        self.structures = network.structures
        self.device = next(network.parameters()).device
        self.chances = replay_probabilities(memory, settings.memory.exponent) if memory else None
        self.epoch_steps = settings.schedule.epoch_steps(len(samples))
        with torch.no_grad():
            logits = network.eval()(torch.zeros(1, 1, *network.shape, device=self.device)).logits
        self.mask_shape = logits.shape[2:]
        self.reweigh(np.ones(len(samples)))

    def reweigh(self, weights: np.ndarray) -> None:
        """Set how often each of the new site's frames is drawn."""
        self.weights, self._epoch = np.asarray(weights, float) / (np.max(weights) or 1), -1

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.settings.seed, 1, step])
        new = self._new_frames(step)
        return self._collate(new + self._replayed_frames(rng), len(new), rng)

    def _replayed_frames(self, rng: np.random.Generator) -> list[Sample]:
        if not self.memory:
            return []
        return [self.memory[i].sample for i in rng.choice(len(self.memory), self.settings.memory.batch, p=self.chances)]

    def _new_frames(self, step: int) -> list[Sample]:
        epoch, position = divmod(step, self.epoch_steps)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.settings.seed, 0, epoch])
            order = draw_epoch(self.weights, self.epoch_steps * self.settings.schedule.batch, rng)
            self._epoch, self._order = epoch, order.reshape(self.epoch_steps, -1)
        return [self.samples[i] for i in self._order[position]]

    def _collate(self, samples: list[Sample], new: int, rng: np.random.Generator) -> Batch:
        images = to_device(np.stack([sample.image for sample in samples]), self.device)
        masks = to_device(np.stack([sample.labels(self.structures) for sample in samples]), self.device)
        drawn = np.ones((len(samples), 1 + len(self.structures)), np.float32)
        if self.settings.loss.undrawn == "unknown":
            drawn[:, 1:] = [[name in sample.structures for name in self.structures] for sample in samples]
        images, masks = augment(images, masks, self.mask_shape, self.settings.augment, rng)
        return Batch(images, masks, to_device(drawn, self.device), new)
