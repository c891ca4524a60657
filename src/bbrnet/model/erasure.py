"""Erasing a patient. The erasure is recorded first, and whoever next takes the lock completes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path

from bbrnet.errors import InputError
from bbrnet.model.verdict import rejudge
from bbrnet.report.version_page import version_page
from bbrnet.store.folder import Folder
from bbrnet.store.records import Erasure, Outcome
from bbrnet.store.writer import Writer, lock


@dataclass(frozen=True)
class Erased:
    site: str
    patient: str
    frames: int
    """How many of the patient's frames the folder held."""
    trained: list[int]
    """The versions whose weights were trained on the patient. They are not unlearnt."""
    verdicts: dict[int, Outcome]
    """The verdicts that changed without the patient."""


@contextmanager
def changing(path: Path) -> Iterator[Writer]:
    """Lock a folder, and first complete any erasure that was cut short."""
    with lock(path) as writer:
        if writer.index.erasing:
            _complete(writer)
        yield writer


def forget(path: Path, site: str, patient: str) -> Erased:
    """Remove a patient's images, masks and scores from every version, and keep the patient out of later updates."""
    with changing(path) as writer:
        writer.sweep()  # A run that was stopped may have left frames of patients whom no version knows.
        _require_known(writer, site, patient)
        versions = writer.versions()
        digests = {f.digest for version in versions for f in version.frames if (f.site, f.patient) == (site, patient)}
        if not any((erasure.site, erasure.patient) == (site, patient) for erasure in writer.index.erased):
            marks = {v.lesson.marks[patient] for v in versions if v.lesson.site == site and patient in v.lesson.marks}
            date = datetime.now(UTC).isoformat(timespec="seconds")
            erasure = Erasure(site=site, patient=patient, digests=sorted(digests | marks), date=date)
            writer.commit(erased=[*writer.index.erased, erasure], erasing=True)
            _complete(writer)
        outcomes = {old.number: (old.verdict.outcome, writer.version(old.number).verdict.outcome) for old in versions}
        changed = {number: new for number, (old, new) in outcomes.items() if old != new}
        return Erased(site, patient, len(digests), _trained_on(writer, site, patient), changed)


def _complete(writer: Writer) -> None:
    # Deleting comes before writing, so that the images go even if the disk is full.
    writer.delete_reports()
    writer.delete_checkpoints()
    writer.sweep()
    for version in map(rejudge, writer.versions()):
        writer.save(version, version_page(writer, version))
    writer.commit(erasing=False)


def _require_known(folder: Folder, site: str, patient: str) -> None:
    patients = folder.splits(site)
    if not patients:
        sites = dict.fromkeys(version.lesson.site for version in folder.versions())
        raise InputError(f"{folder.path} knows no site {site}. Give --site one of: {', '.join(sites)}.")
    if patient not in patients:
        close = get_close_matches(patient, patients) or sorted(patients)[:3]
        raise InputError(
            f"{folder.path} knows no patient {patient} at {site}, so nothing was erased. "
            f"Write the name as the site does, such as {', '.join(close)}."
        )


def _trained_on(folder: Folder, site: str, patient: str) -> list[int]:
    first = {v.number for v in folder.versions() if v.lesson.site == site and v.lesson.splits.get(patient) == "train"}
    return [v.number for v in folder.versions() if any(step.number in first for step in folder.lineage(v.number))]
