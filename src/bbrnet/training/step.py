"""One step of gradient descent: lines 9-12 and 34-37 of Algorithm 1."""

import torch
from torch import Tensor, nn

from bbrnet.methods.lesson import Batch, Lesson
from bbrnet.methods.table import Method
from bbrnet.networks.base import Output
from bbrnet.networks.hardware import has_bfloat16
from bbrnet.training import distributed
from bbrnet.training.optimizer import Optimizer
from bbrnet.training.settings import Settings


class Step:
    def __init__(self, lesson: Lesson, method: Method, settings: Settings) -> None:
        self.network, self.settings = lesson.network, settings
        self.device = next(self.network.parameters()).device
        self.half = settings.precision == "auto" and has_bfloat16(self.device)
        self.optimizer = Optimizer(self.network, settings.optimizer, torch.bfloat16 if self.half else torch.float32)
        self.loss = method.loss(lesson)
        self.penalty = method.penalty(lesson) if method.penalty and lesson.previous else None
        self.frozen = lesson.previous is not None and settings.normalisation == "frozen"

    def begin(self) -> None:
        """Put the network into training mode."""
        for module in self.network.modules():
            module.training = not (self.frozen and isinstance(module, nn.BatchNorm2d))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.half)

    def __call__(self, batch: Batch, rate: float) -> Tensor:
        own = batch.rows(distributed.own_rows())
        with self.autocast():
            output = self._forward(own)
            penalty = self.penalty(output, own) if self.penalty else 0
        # The loss is not a mean over frames, so each process computes it for the whole batch.
        whole = Output._make(None if part is None else distributed.gather_rows(part) for part in output)
        loss = self.loss(whole, batch) + penalty
        loss.backward()
        distributed.average_gradients(self.network)
        self.optimizer.step(rate)
        return loss.detach()

    def _forward(self, batch: Batch) -> Output:
        if self.settings.passes == "shared" or batch.new == len(batch.images):
            return self.network(batch.images)
        new, replayed = self.network(batch.images[: batch.new]), self.network(batch.images[batch.new :])
        return Output._make(None if a is None else torch.cat([a, b]) for a, b in zip(new, replayed, strict=True))
