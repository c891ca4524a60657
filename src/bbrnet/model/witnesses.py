"""Witnesses: frames of validation patients that stay with the model, and are only ever scored."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from pydantic import Field

from bbrnet.config import Config
from bbrnet.data.frames import Frame, Sample


class WitnessSettings(Config):
    patients: int = Field(default=50, ge=0, le=10_000)
    """The most patients kept from each site."""
    frames: int = Field(default=4, ge=0, le=1_000)
    """The most frames kept from each of them."""


def choose_witnesses(val: Sequence[Sample], known: Collection[str], settings: WitnessSettings) -> list[Frame]:
    """Frames to add to those of the `known` patients. No score has a say, so that the choice is a fair sample."""
    candidates = defaultdict(list)
    for sample in val:
        if sample.frame.scored and sample.frame.patient not in known:
            candidates[sample.frame.patient].append(sample)
    shuffled = sorted(candidates, key=lambda patient: hashlib.sha256(ascii(("witness", patient)).encode()).digest())
    chosen = set(shuffled[: max(0, settings.patients - len(known))])
    return [frame for p, own in candidates.items() if p in chosen for frame in _spread(own, settings.frames)]


def copies(samples: Iterable[Sample], digests: Collection[str]) -> list[Sample]:
    """The samples that have one of these digests. Blank frames are all alike, so they are nobody's copy."""
    return [sample for sample in samples if sample.frame.digest in digests and sample.image.min() < sample.image.max()]


def _spread(samples: list[Sample], count: int) -> list[Frame]:
    """Evenly spaced frames, from those with something drawn if there are any."""
    samples = [sample for sample in samples if sample.mask.any()] or samples
    count = min(count, len(samples))
    return [samples[(2 * place + 1) * len(samples) // (2 * count)].frame for place in range(count)]
