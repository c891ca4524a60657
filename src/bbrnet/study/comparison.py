"""Runs that differ only in their seed, and how two such groups differ."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean, variance
from typing import NamedTuple

from scipy.special import stdtrit

from bbrnet.metrics.dice import Scores, mean_per_structure
from bbrnet.study.results import RunResult

Measure = Callable[[RunResult], float | None]


@dataclass(frozen=True)
class Group:
    """One row of a table."""

    runs: list[RunResult]

    @property
    def method(self) -> str:
        return self.runs[0].run.method

    @property
    def axes(self) -> dict[str, object]:
        return self.runs[0].run.axes

    @property
    def name(self) -> str:
        return ", ".join([self.method, *(f"{key}={value}" for key, value in self.axes.items())])

    def values(self, measure: Measure) -> list[float]:
        return [value for run in self.runs if (value := measure(run)) is not None and not math.isnan(value)]


class Block(NamedTuple):
    """One order of one grid."""

    grid: str
    order: tuple[str, ...]
    groups: list[Group]

    @property
    def title(self) -> str:
        return ", then ".join(self.order) + ("" if self.grid == "main" else f" ({self.grid})")

    def find(self, method: str, axes: dict[str, object]) -> Group | None:
        return next((group for group in self.groups if (group.method, group.axes) == (method, axes)), None)

    def measures(self) -> dict[str, Measure]:
        """Each site's final Dice, and the forgetting."""

        def final(site: str) -> Measure:
            return lambda run: run.dice(site)

        forgetting: dict[str, Measure] = {"Forgetting": lambda run: run.mean_forgetting} if self.order[1:] else {}
        return {f"Dice, {site}": final(site) for site in self.order} | forgetting


def blocks_of(results: Iterable[RunResult]) -> list[Block]:
    nested: dict[tuple[str, tuple[str, ...]], dict[str, list[RunResult]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        nested[result.run.grid, result.run.order][Group([result]).name].append(result)
    return [Block(grid, order, list(map(Group, groups.values()))) for (grid, order), groups in nested.items()]


class Difference(NamedTuple):
    mean: float
    reach: float
    """Half the width of the 95% interval."""

    @property
    def word(self) -> str:
        return "tie" if abs(self.mean) <= self.reach else "ahead" if self.mean > 0 else "behind"


def paired_difference(group: Group, baseline: Group) -> Difference | None:
    """The final Dice of `group` minus that of `baseline`, averaged over the sites, paired by seed and by patient."""
    others = {result.run.settings.seed: result for result in baseline.runs}
    pairs = [(run, others[run.run.settings.seed]) for run in group.runs if run.run.settings.seed in others]
    if not pairs:
        return None
    order = pairs[0][0].run.order
    by_seed = [fmean(ours.dice(site) - theirs.dice(site) for site in order) for ours, theirs in pairs]
    by_patient = []
    for site in order:
        pulls = [(_pulls(ours.patients(site)), _pulls(theirs.patients(site))) for ours, theirs in pairs]
        by_patient.append([fmean(a[patient] - b[patient] for a, b in pulls) / len(order) for patient in pulls[0][0]])
    return Difference(fmean(by_seed), welch_reach([by_seed, *by_patient]))


def welch_reach(sources: list[list[float]]) -> float:
    """Half the 95% t interval of a mean with independent sources of noise, each seen in a sample of its own."""
    parts = [(variance(values) / len(values), len(values) - 1) for values in sources if len(values) > 1]
    total = sum(part for part, _ in parts)
    if not total:
        return 0.0 if parts else math.inf
    return float(stdtrit(total**2 / sum(part**2 / freedom for part, freedom in parts), 0.975)) * math.sqrt(total)


def _pulls(patients: dict[str, Scores]) -> dict[str, float]:
    """How far each patient moves the site's Dice, by the jackknife. The few with a rare structure move it most."""
    means, counts = mean_per_structure(patients.values()), Counter(name for row in patients.values() for name in row)
    weights = {name: (len(patients) - 1) / max(count - 1, 1) / len(counts) for name, count in counts.items()}
    return {
        patient: sum(weights[name] * (dice - means[name]) for name, dice in row.items())
        for patient, row in patients.items()
    }
