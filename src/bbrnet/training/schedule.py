"""How long a site is trained on, and the learning rate along the way."""

import math
import time
from collections.abc import Collection
from fractions import Fraction
from typing import Literal

from pydantic import Field

from bbrnet.config import Config
from bbrnet.progress import note

_HOLD = Fraction(3, 10)
"""The share of a run before anything depends on its length. A run against the clock fixes its length there."""
_MARGIN = 0.9
_USUAL_SHARE, _BRIEF_SHARE, _BRIEF_EPOCHS = Fraction(2, 5), Fraction(1, 70), 2
_BRIEF_RATE = 0.25
"""A brief update has no time to win back what a full rate would shake loose."""

Demand = Literal["everything", "structures", "images", "little"]
"""What a site has to teach. The first site has everything."""


def demand_by_name(known: Collection[str], drawn: Collection[str]) -> Demand:
    """As much as can be told from the names of the structures."""
    if not known:
        return "everything"
    return "images" if set(drawn) <= set(known) else "structures"


class ScheduleSettings(Config):
    batch: int = Field(32, ge=1, le=4096)
    """The new site's frames in each step, over all processes."""
    steps: int = Field(1000, ge=1)
    """For the first site."""
    update_steps: int | None = Field(None, ge=1)
    """For each later site. If unset, a share of `steps` that follows how much the site has to teach."""
    epochs: int = Field(0, ge=0)
    """If not 0, train for this many epochs instead, and keep the one with the best validation Dice."""
    patience: int = Field(8, ge=1)
    """With `epochs`, stop after this many without a better validation Dice."""
    minutes: float | None = Field(None, gt=0)
    """Fit the whole command into this time instead."""
    warmup: int = Field(15, ge=0)
    decay: bool = True
    """Lower the learning rate in a straight line to 0."""
    update_rate: float = Field(0.35, gt=0)
    """The learning rate for later sites, as a share of the first site's."""

    def epoch_steps(self, frames: int) -> int:
        return math.ceil(frames / self.batch)

    def length(self, frames: int, demand: Demand) -> int:
        first = demand == "everything"
        if fixed := self.epochs * self.epoch_steps(frames) or (self.steps if first else self.update_steps):
            return fixed
        usual = math.ceil(_USUAL_SHARE * self.steps)
        brief = max(round(_BRIEF_SHARE * self.steps), _BRIEF_EPOCHS * self.epoch_steps(frames))
        return {"structures": self.steps, "images": usual, "little": min(brief, usual)}[demand]

    def rate(self, step: int, steps: int, demand: Demand) -> float:
        """The factor on the learning rate at a step."""
        rising = min(1, (step + 1) / (self.warmup + 1))
        falling = min(1, (steps - step) / (steps - turning_point(steps))) if self.decay else 1
        peak = {"everything": 1, "little": _BRIEF_RATE * self.update_rate}.get(demand, self.update_rate)
        return rising * falling * peak


def turning_point(steps: int) -> int:
    """The step at which the learning rate starts to fall and a method may ask the network about its frames."""
    return int(_HOLD * steps)


class Pace:
    """Chooses the length of a run against the clock, such that the same number of steps repeats it."""

    UNKNOWN = 10**9

    def __init__(self, deadline: float, spare_steps: float) -> None:
        """`spare_steps` is the time, in steps, to leave for work between steps."""
        self.deadline, self.spare_steps = deadline, spare_steps
        self.origin: tuple[float, int] | None = None

    def length(self, step: int, steps: int) -> int:
        """The run's length, now that `step` steps of a planned `steps` are done."""
        now = time.monotonic()
        # The first step is slow, so timing starts after it.
        start, first = self.origin = self.origin or (now, step)
        if now >= self.deadline and step < steps:
            note(f"Out of time at step {step}, before the learning rate had come down. This run cannot be repeated.")
            return step
        if first == step or step > turning_point(steps):
            return steps
        affordable = step + _MARGIN * (self.deadline - now) * (step - first) / (now - start) - self.spare_steps
        return max(int(affordable), math.ceil(step / _HOLD))
