"""What a model tells of its versions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bbrnet.report.summary import SiteSummary, summarise
from bbrnet.store.folder import Folder
from bbrnet.store.records import Outcome, Version

Status = Literal["current", "earlier", "waiting", "unused"]


@dataclass(frozen=True)
class Result:
    """One version, and where it stands."""

    version: int
    current: int
    status: Status
    """`earlier` versions are those that the current one grew from."""
    verdict: Outcome
    reasons: list[str]
    sites: dict[str, SiteSummary]
    site: str
    """The site that this version learnt."""
    parent: int | None
    method: str
    steps: int
    date: str
    report: Path


def results(folder: Folder, versions: list[Version]) -> list[Result]:
    """Describe these versions."""
    index = folder.index
    status: dict[int, Status] = {version.number: "earlier" for version in folder.lineage(index.current)}
    status.update(dict.fromkeys(index.waiting, "waiting"))
    status[index.current] = "current"
    return [
        Result(
            version=version.number,
            current=index.current,
            status=status.get(version.number, "unused"),
            verdict=version.verdict.outcome,
            reasons=version.verdict.reasons,
            sites=summarise(version),
            site=version.lesson.site,
            parent=version.parent,
            method=version.training.settings["method"],
            steps=version.training.steps,
            date=version.training.date,
            report=folder.report_path(version.number),
        )
        for version in versions
    ]
