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


def in_turn(owners: Iterable[str]) -> np.ndarray:
    """The positions in an order that puts each owner's first before anyone's second."""
    seen: Counter[str] = Counter()
    turns = []
    for owner in owners:
        turns.append(seen[owner])
        seen[owner] += 1
    return np.argsort(turns, kind="stable")


def share(frames: Sequence[Kept], capacity: int) -> list[Kept]:
    """Let the sites take their next best frame in turn until the memory is full."""
    return [frames[i] for i in sorted(in_turn(kept.sample.frame.site for kept in frames)[:capacity])]


def replay_probabilities(memory: Sequence[Kept], exponent: float) -> np.ndarray:
    """Eq. 15 within each site. Sites get equal shares, since priorities from two sites are not on one scale."""
    sites = np.array([kept.sample.frame.site for kept in memory])
    chances = np.array([kept.priority for kept in memory], float)
    for site in set(sites):
        chances[sites == site] = probabilities(chances[sites == site], exponent)
    return chances / chances.sum()
