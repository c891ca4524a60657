"""The witness frames that a report shows: those that lost most, and those that score lowest."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from bbrnet.metrics.dice import mean_dice
from bbrnet.model.verdict import losses
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter
from bbrnet.store.arrays import load_sample, pack
from bbrnet.store.records import SiteScores, StoredFrame, WorstCase
from bbrnet.store.writer import Writer

_CASES = 6

Patient = tuple[str, str]


def store_worst_cases(
    writer: Writer, witnesses: Sequence[StoredFrame], scores: Mapping[str, SiteScores], networks: Mapping[str, Network]
) -> list[WorstCase]:
    """Keep what the networks `after` and `before` predict, so that a report can be made again without them."""
    segmenters = {name: Segmenter(network) for name, network in networks.items()}
    cases = []
    for patient, by_loss in _worst_patients({(f.site, f.patient) for f in witnesses}, scores).items():
        frames = [frame for frame in witnesses if (frame.site, frame.patient) == patient]
        samples = [load_sample(writer, frame) for frame in frames]
        masks = {name: [mask for _, mask in each.segment(samples)] for name, each in segmenters.items()}
        dice = {name: np.array(list(map(mean_dice, samples, masks[name]))) for name in masks}
        worst = (dice["after"] - (dice["before"] if by_loss else 0)).argmin()
        stored = writer.add_frame(pack({name: masks[name][worst] for name in masks}))
        cases.append(WorstCase(frame=frames[worst], file=stored))
    return cases


def _worst_patients(kept: set[Patient], scores: Mapping[str, SiteScores]) -> dict[Patient, bool]:
    """Each chosen patient, and whether it was chosen for its loss."""
    lost = {(site, p): _mean(row) for site, s in scores.items() for p, row in losses(s.before, s.after).items()}
    dice = {(site, p): _mean(row) for site, s in scores.items() for p, row in s.after.items()}
    losers = sorted((p for p in lost if p in kept and lost[p] > 0), key=lambda p: -lost[p])[: _CASES // 2]
    lowest = sorted((p for p in dice if p in kept and p not in losers), key=lambda p: dice[p])[: _CASES - len(losers)]
    return dict.fromkeys(losers, True) | dict.fromkeys(lowest, False)


def _mean(row: Mapping[str, float]) -> float:
    return fmean(row.values()) if row else 1.0
