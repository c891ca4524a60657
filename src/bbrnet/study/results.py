"""What each run of a study scored."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from bbrnet.metrics.dice import Scores, site_mean
from bbrnet.study.job import stage_folder
from bbrnet.study.plan import PlannedStage
from bbrnet.study.sites import StudySite
from bbrnet.study.spec import JOINT, Run, StudySpec


@dataclass(frozen=True)
class RunResult:
    run: Run
    stages: tuple[PlannedStage, ...]
    records: list[dict[str, Any]]
    """For each stage: its steps, seconds, curve, and the site, patient and case of each frame that it replayed."""
    scores: list[dict[str, dict[str, Any]]]
    """For each stage and site: `patients`, and the paper's Dice `with_background` and `without_background`."""

    def patients(self, site: str, stage: int = -1) -> dict[str, Scores]:
        return self.scores[stage][site]["patients"]

    def dice(self, site: str, stage: int = -1) -> float:
        return site_mean(self.patients(site, stage))

    @property
    def forgetting(self) -> dict[str, float]:
        """Eq. 27 for each site but the last."""
        sites = () if self.run.method == JOINT else self.run.order[:-1]
        return {site: self.dice(site, stage) - self.dice(site) for stage, site in enumerate(sites)}

    @property
    def mean_forgetting(self) -> float | None:
        """Backward transfer is its negative."""
        return fmean(self.forgetting.values()) if self.forgetting else None

    @property
    def forward_transfer(self) -> float | None:
        """The mean Dice on a site just before it is learnt."""
        sites = () if self.run.method == JOINT else self.run.order[1:]
        return fmean(self.dice(site, stage) for stage, site in enumerate(sites)) if sites else None

    @property
    def seconds(self) -> float:
        """The time spent training, shared stages included."""
        return sum(record["seconds"] for record in self.records)


@dataclass(frozen=True)
class StudyResult:
    spec: StudySpec
    out: Path
    sites: dict[str, StudySite]
    runs: list[RunResult]
    failures: dict[str, str]
    """Why each failed run failed."""
    trained: int
    """How many stages had to be trained this time."""


def read_run(run: Run, stages: tuple[PlannedStage, ...], sites: dict[str, StudySite], out: Path) -> RunResult:
    folders = [stage_folder(out, stage) for stage in stages]
    scores = [{name: folder.read(f"scores-{site.scored}") for name, site in sites.items()} for folder in folders]
    return RunResult(run, stages, [folder.read("stage") for folder in folders], scores)
