"""The one training loop."""

import json
import math
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from bbrnet.data.frames import Sample
from bbrnet.errors import InputError
from bbrnet.methods.lesson import Batch, Lesson
from bbrnet.methods.memory import Kept
from bbrnet.methods.reliability import AUDITED_FRAMES
from bbrnet.methods.table import Method
from bbrnet.metrics.dice import site_mean
from bbrnet.networks.base import Network
from bbrnet.progress import note, task
from bbrnet.training import distributed
from bbrnet.training.batches import Batches
from bbrnet.training.demand import demand
from bbrnet.training.schedule import Pace, turning_point
from bbrnet.training.scoring import score
from bbrnet.training.settings import Settings
from bbrnet.training.step import Step

CHECKPOINT_SECONDS = 15.0
_POINT_STEPS = 50
_VALIDATION_STEPS = 250
_CURVE_FRAMES = 48
_SETTLING_STEPS = 20
_BLEND_TOLERANCE = 0.01


class Checkpoint(Protocol):
    """Where an unfinished run is kept."""

    def load(self) -> dict[str, np.ndarray] | None: ...

    def save(self, tensors: dict[str, np.ndarray], /) -> None: ...


@dataclass
class Position:
    """How far a run has come."""

    steps: int
    step: int = 0
    best_dice: float = -1.0
    best_step: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    earlier_seconds: float = 0.0
    """The time that it had trained for when it was resumed."""


class Loop:
    def __init__(
        self, lesson: Lesson, memory: list[Kept], val: list[Sample], method: Method, settings: Settings
    ) -> None:
        self.lesson, self.method, self.schedule, self.seed = lesson, method, settings.schedule, settings.seed
        if self.schedule.minutes:  # A timed run is repeated by its steps, so it may not choose among epochs.
            self.schedule = self.schedule.model_copy(update={"epochs": 0})
        self.network = lesson.network
        # Without early stopping, validation only draws the learning curve.
        self.val = val if self.schedule.epochs else val[:: math.ceil(len(val) / _CURVE_FRAMES) or 1]
        self.batches = Batches(lesson.samples, memory, self.network, settings)
        self.batches.reweigh(method.sampler(lesson))
        self.step = Step(lesson, method, settings)
        # The network is asked about the site only where the answer can change the run's length.
        fixed = self.schedule.update_steps or self.schedule.epochs or self.schedule.minutes
        self.demand = distributed.from_writer(demand(lesson, measure=not fixed))
        # A new structure would be blended with weights that never knew it, and a brief update moves too little.
        self.blending = bool(method.blend) and self.demand == "images"
        self.at = Position(self.schedule.length(len(lesson.samples), self.demand))
        self.best = self._weights() if self.schedule.epochs else {}

    def run(self, checkpoint: Checkpoint | None, deadline: float | None) -> Position:
        checkpoint = checkpoint if distributed.is_writer() else None
        if tensors := distributed.from_writer(None if checkpoint is None else checkpoint.load()):
            self._restore(tensors)
            note(f"Resuming at step {self.at.step}.")
        elif deadline:
            self.at.steps = Pace.UNKNOWN
        elif self.demand == "little":
            note(f"The model already outlines this site well: {self.at.steps} steps. schedule.update_steps sets more.")
        audit = min(len(self.lesson.samples), AUDITED_FRAMES) / self.schedule.batch if self.method.resampler else 0
        settling = _SETTLING_STEPS if self.blending else 0
        pace = Pace(deadline, audit + settling) if deadline else None
        start = saved = time.monotonic()
        with task("Training", 1) as advance:
            done = 0.0
            while self.at.step < self.at.steps:
                self._train_to_next_point(pace)
                advance(self.at.step / self.at.steps - done)
                done = self.at.step / self.at.steps
                if checkpoint is not None and time.monotonic() - saved > CHECKPOINT_SECONDS:
                    checkpoint.save(self._tensors(time.monotonic() - start))
                    saved = time.monotonic()
        if self.at.best_step:
            self.network.load_state_dict(self.best)
        if self.blending and self.lesson.previous:
            self._blend(self.lesson.previous)
        return self.at

    @torch.no_grad()
    def _blend(self, previous: Network) -> None:
        """Move the weights part of the way back, and let normalisation settle on them."""
        frames = self.val or self.lesson.samples[:: math.ceil(len(self.lesson.samples) / _CURVE_FRAMES)]
        trained, dice = self._weights(), site_mean(score(self.network, frames))
        for weight, old in zip(self.network.parameters(), previous.parameters(), strict=True):
            weight.lerp_(old, self.method.blend)
        self.step.begin()
        for step in range(self.at.steps, self.at.steps + min(self.at.steps, _SETTLING_STEPS)):
            with self.step.autocast():
                self.network(self._batch(step).images)
        if distributed.from_writer(site_mean(score(self.network, frames)) < dice - _BLEND_TOLERANCE):
            self.network.load_state_dict(trained)

    def _train_to_next_point(self, pace: Pace | None) -> None:
        """Train up to the next point of the learning curve. Only there does the host wait for a GPU."""
        at, losses, start = self.at, [], time.monotonic()
        interval = self.batches.epoch_steps if self.schedule.epochs else _VALIDATION_STEPS
        self.step.begin()
        while True:
            if self.method.resampler and at.step == turning_point(at.steps):
                self.batches.reweigh(distributed.from_writer(self.method.resampler(self.lesson)))
            losses.append(self.step(self._batch(at.step), self.schedule.rate(at.step, at.steps, self.demand)))
            at.step += 1
            if pace:
                at.steps = distributed.from_writer(pace.length(at.step, at.steps))
            validating = at.step % interval == 0 or at.step == at.steps
            # Slow steps come up for a checkpoint and the progress bar sooner.
            slow = distributed.world_size() == 1 and time.monotonic() - start > CHECKPOINT_SECONDS
            if validating or slow or at.step % _POINT_STEPS == 0:
                break
        distributed.average_buffers(self.network)
        at.curve.append({"step": at.step, "loss": float(torch.stack(losses).mean())})
        if not math.isfinite(at.curve[-1]["loss"]):
            raise InputError(f"The loss is not finite at step {at.step}. Lower optimizer.learning_rate.")
        if validating:
            self._validate()

    def _batch(self, step: int) -> Batch:
        torch.default_generator.manual_seed(self.seed + step)  # For networks with dropout.
        return self.batches[step]

    def _validate(self) -> None:
        at, dice = self.at, distributed.from_writer(site_mean(score(self.network, self.val)))
        if math.isnan(dice):
            return
        at.curve[-1]["val_dice"] = dice
        if not self.schedule.epochs:
            return
        if dice > at.best_dice:
            at.best_dice, at.best_step, self.best = dice, at.step, self._weights()
        elif at.step - at.best_step >= self.schedule.patience * self.batches.epoch_steps:
            at.steps = at.step

    def _weights(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def _live(self) -> dict[str, Tensor]:
        groups = {"network": self.network.state_dict(), "optimizer": self.step.optimizer.state, "best": self.best}
        return {f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}

    def _tensors(self, seconds: float) -> dict[str, np.ndarray]:
        at = replace(self.at, earlier_seconds=self.at.earlier_seconds + seconds)
        position = np.frombuffer(json.dumps(asdict(at)).encode(), np.uint8)
        tensors = {name: tensor.cpu().numpy().copy() for name, tensor in self._live().items()}
        return tensors | {"position": position, "sampler": self.batches.weights}

    def _restore(self, tensors: dict[str, np.ndarray]) -> None:
        for name, tensor in self._live().items():
            tensor.copy_(torch.tensor(tensors[name]).view_as(tensor))
        self.at = Position(**json.loads(tensors["position"].tobytes()))
        self.batches.reweigh(tensors["sampler"])
