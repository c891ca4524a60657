"""A version's scores, one line a site."""

import math
from dataclasses import dataclass

from bbrnet.metrics.dice import site_mean
from bbrnet.store.records import Patients, Source, Version


@dataclass(frozen=True)
class SiteSummary:
    """Dice on the same frames of a site. None where there is nothing to score."""

    patients: int
    source: Source
    first: float | None
    before: float | None
    after: float | None
    forgetting: float | None
    """Dice when first learnt, minus Dice now."""


def summarise(version: Version) -> dict[str, SiteSummary]:
    """Each site of a version's verdict."""
    summaries = {}
    for site, scores in version.scores.items():
        first, before, after = _dice(scores.first), _dice(scores.before), _dice(scores.after)
        forgetting = None if first is None or after is None else first - after
        summaries[site] = SiteSummary(len(scores.after), scores.source, first, before, after, forgetting)
    return summaries


def _dice(patients: Patients) -> float | None:
    dice = site_mean(patients)
    return None if math.isnan(dice) else dice
