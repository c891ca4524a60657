"""What the JSON files of a model folder hold."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints

from bbrnet.config import Config

FORMAT = 1

Checksum = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Outcome = Literal["pass", "fail", "inconclusive"]
TensorFile = Literal["weights", "profile"]
Role = Literal["replay", "witness"]
Source = Literal["witnesses", "validation", "check"]
Patients = dict[str, dict[str, float]]
"""Dice by patient, then by structure."""


def paired(before: dict[str, float], after: dict[str, float]) -> dict[str, tuple[float, float]]:
    """A patient's Dice under two versions. Rightly finding no structure counts as 1, against inventing it."""
    return {name: (before.get(name, 1.0), after.get(name, 1.0)) for name in before | after}


class Erasure(Config):
    """A patient who was erased. The digests recognise their frames under another name."""

    site: str
    patient: str
    digests: list[str]
    date: str


class Index(Config):
    """`model.json`. Replacing it is what commits a change."""

    format: int = FORMAT
    versions: int = 0
    """Versions 1 to this one are whole."""
    current: int = 0
    waiting: list[int] = Field(default_factory=list)
    """Versions that did not pass, and that nobody has accepted or turned down."""
    erased: list[Erasure] = Field(default_factory=list)
    erasing: bool = False
    """An erasure is recorded, and its files may not all be gone yet."""


class StoredFrame(Config):
    """A frame in memory. Its image and mask are in `frames/`, under their checksum."""

    role: Role
    site: str
    patient: str
    case: str
    index: int
    split: Literal["train", "val", "test"]
    shape: tuple[int, int]
    digest: str
    spacing: tuple[float, float] | None
    scored: bool
    columns: dict[str, str]
    structures: tuple[str, ...]
    priority: float
    file: Checksum


class WorstCase(Config):
    """A witness frame that the report shows. `file` holds the predicted masks `after` and, in an update, `before`."""

    frame: StoredFrame
    file: Checksum


class SiteScores(Config):
    """One site's Dice on the same frames: under the baseline, under this version, and when first learnt."""

    source: Source
    before: Patients
    after: Patients
    first: Patients
    learnt: list[str] = Field(default_factory=list)
    """The structures that earlier versions learnt at the site."""
    earlier: list[str] = Field(default_factory=list)
    """Where the site is being extended, its witnesses so far. If it has none, its validation patients so far."""
    witnessed: "SiteScores | None" = None
    """Where those patients were scored on other frames too, the scores on their witness frames alone."""

    def without(self, patients: set[str]) -> Self:
        """The same scores, less those patients'."""
        columns = {"before": self.before, "after": self.after, "first": self.first}
        kept = {name: {p: row for p, row in rows.items() if p not in patients} for name, rows in columns.items()}
        earlier = [p for p in self.earlier if p not in patients]
        witnessed = self.witnessed and self.witnessed.without(patients)
        return self.model_copy(update=kept | {"earlier": earlier, "witnessed": witnessed})


class Finding(Config):
    """The mean loss of Dice on a site or on one of its structures, with one-sided 95% bounds."""

    site: str
    structure: str | None
    against: Literal["before", "first"]
    patients: int
    loss: float | None
    lower: float | None
    upper: float | None
    margin: float
    outcome: Outcome


class Verdict(Config):
    """Whether a version is safe to use, and why not."""

    outcome: Outcome
    reasons: list[str]
    findings: list[Finding]


class Lesson(Config):
    """The data that one version learnt from."""

    site: str
    structures: tuple[str, ...]
    splits: dict[str, Literal["train", "val", "test"]]
    marks: dict[str, str]
    """The digest of one frame of each patient, by which patients and sites are recognised under other names."""
    fingerprint: str


class Training(Config):
    """How a version was made."""

    command: Literal["train", "update", "adopt"]
    key: Checksum
    """A hash of the parent, data, settings and erasures. The same key means the same run."""
    date: str
    settings: dict[str, Any]
    seed: int
    libraries: dict[str, str]
    steps: int
    seconds: float
    curve: list[dict[str, float]]


class Version(Config):
    """`versions/N/version.json`."""

    number: int
    parent: int | None
    """The version whose weights and memory it started from."""
    baseline: int | None
    """The version that was current when it was made, and that it is compared with."""
    structures: tuple[str, ...]
    lesson: Lesson
    training: Training
    checksums: dict[TensorFile, Checksum]
    frames: list[StoredFrame]
    worst: list[WorstCase]
    scores: dict[str, SiteScores]
    verdict: Verdict

    def kept(self, role: Role) -> list[StoredFrame]:
        """The frames in memory that have this role."""
        return [frame for frame in self.frames if frame.role == role]

    def files(self) -> set[str]:
        """The checksums of the files in `frames/` that this version needs."""
        return {frame.file for frame in self.frames} | {case.file for case in self.worst}

    def without(self, erasures: Sequence[Erasure]) -> Self:
        """This version, less the frames, outlines and scores of the erased patients."""
        if not erasures:
            return self
        patients = {(erasure.site, erasure.patient) for erasure in erasures}
        digests = {digest for erasure in erasures for digest in erasure.digests}

        def stays(frame: StoredFrame) -> bool:
            return (frame.site, frame.patient) not in patients and frame.digest not in digests

        marks = {p: mark for p, mark in self.lesson.marks.items() if (self.lesson.site, p) not in patients}
        scores = {name: rows.without({p for site, p in patients if site == name}) for name, rows in self.scores.items()}
        return self.model_copy(
            update={
                "lesson": self.lesson.model_copy(update={"marks": marks}),
                "frames": list(filter(stays, self.frames)),
                "worst": [case for case in self.worst if stays(case.frame)],
                "scores": scores,
            }
        )
