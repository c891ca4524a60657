"""The geometry of small inline SVG charts. Importing Matplotlib would take longer than the whole report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Axis:
    """Maps values to pixels, between round ticks that span them."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, end: float) -> Self:
        low, high = min(values), max(values)
        rough = (high - low or 1) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([round(place * step, 12) for place in range(first, last + 1)], start, end)

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class Curve:
    title: str
    x: Axis
    y: Axis
    points: list[tuple[float, float]]
    """In pixels."""


def curve(title: str, rows: Sequence[dict[str, float]], name: str) -> Curve | None:
    """One column of a learning curve against the step, or None if it was never measured."""
    points = [(row["step"], row[name]) for row in rows if name in row]
    if not points:
        return None
    x = Axis.over([0, *(step for step, _ in points)], 48, 420)
    y = Axis.over([value for _, value in points], 190, 10)
    return Curve(title, x, y, [(x(step), y(value)) for step, value in points])
