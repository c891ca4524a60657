"""The replay memory: one capacity, shared evenly between the sites seen."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bbrnet.data.frames import Sample
from bbrnet.methods.priority import probabilities


@dataclass(frozen=True, eq=False)
class Kept:
    """A replay frame. Within a site, frames stand best first, and the last go first when room is needed."""

    sample: Sample
    priority: float = 1.0


def highest(samples: Sequence[Sample], priority: np.ndarray, count: int, rng: np.random.Generator) -> list[Kept]:
    """Eq. 14: what is left in a buffer that always drops its lowest priority. A seeded shuffle breaks ties."""
    shuffled = rng.permutation(len(samples))
    order = shuffled[np.argsort(-priority[shuffled], kind="stable")]
    return [Kept(samples[i], float(priority[i])) for i in order[:count]]


def share(frames: Iterable[Kept], capacity: int) -> list[Kept]:
    """Let the sites take their next best frame in turn until the memory is full."""
    seen: Counter[str] = Counter()
    turns = []
    for position, kept in enumerate(frames):
        turns.append((seen[kept.sample.frame.site], position, kept))
        seen[kept.sample.frame.site] += 1
    return [kept for _, _, kept in sorted(sorted(turns)[:capacity], key=lambda turn: turn[1])]


def replay_probabilities(memory: Sequence[Kept], exponent: float) -> np.ndarray:
    """Eq. 15 within each site. Sites get equal shares, since priorities from two sites are not on one scale."""
    sites = np.array([kept.sample.frame.site for kept in memory])
    chances = np.array([kept.priority for kept in memory], float)
    for site in set(sites):
        chances[sites == site] = probabilities(chances[sites == site], exponent)
    return chances / chances.sum()
