"""How long a site is trained on, and the learning rate along the way."""

import math

from pydantic import Field

from bbrnet.config import Config

HOLD = 0.3
"""The share of a run before anything depends on its length. A run against the clock fixes its length there."""


class ScheduleSettings(Config):
    batch: int = Field(16, ge=1, le=4096)
    """The new site's frames in each step, over all processes."""
    steps: int = Field(900, ge=1)
    """For the first site."""
    update_steps: int = Field(400, ge=1)
    """For each later site."""
    epochs: int = Field(0, ge=0)
    """If not 0, train for this many epochs instead, and keep the one with the best validation Dice."""
    patience: int = Field(8, ge=1)
    """With `epochs`, stop after this many without a better validation Dice."""
    minutes: float | None = Field(None, gt=0)
    """Fit the whole command into this time instead."""
    warmup: int = Field(30, ge=0)
    decay: bool = True
    """Lower the learning rate in a straight line to 0."""
    update_rate: float = Field(0.5, gt=0)
    """The learning rate for later sites, as a share of the first site's."""

    def epoch_steps(self, frames: int) -> int:
        return math.ceil(frames / self.batch)

    def length(self, frames: int, first: bool) -> int:
        return self.epochs * self.epoch_steps(frames) or (self.steps if first else self.update_steps)

    def rate(self, step: int, steps: int, first: bool) -> float:
        """The factor on the learning rate at a step."""
        rising = min(1, (step + 1) / (self.warmup + 1))
        falling = min(1, (steps - step) / (steps - turning_point(steps))) if self.decay else 1
        return rising * falling * (1 if first else self.update_rate)


def turning_point(steps: int) -> int:
    """The step at which the learning rate starts to fall and a method may ask the network about its frames."""
    return int(HOLD * steps)
