"""Erasing a patient. The erasure is recorded first, and whoever next takes the lock completes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from bbrnet.data.pseudonyms import hash_patient
from bbrnet.errors import InputError
from bbrnet.model.verdict import rejudge
from bbrnet.progress import note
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
        patient, versions = _known_name(writer, site, patient), writer.versions()
        names, marks = _names_and_marks(writer, site, patient)
        if others := [f"{name} at {place}" for place, name in sorted(names - {(site, patient)})]:
            note(f"The model also knows this patient as {', '.join(others)}. The erasure holds there too.")
        digests = {f.digest for version in versions for f in version.frames if (f.site, f.patient) in names}
        done, date = {(e.site, e.patient) for e in writer.index.erased}, datetime.now(UTC)
        record = partial(Erasure, digests=sorted(digests | marks), date=date.isoformat(timespec="seconds"))
        if erasures := [record(site=place, patient=name) for place, name in sorted(names - done)]:
            writer.commit(erased=[*writer.index.erased, *erasures], erasing=True)
            _complete(writer)
        outcomes = {old.number: (old.verdict.outcome, writer.version(old.number).verdict.outcome) for old in versions}
        changed = {number: new for number, (old, new) in outcomes.items() if old != new}
        return Erased(site, patient, len(digests), _trained_on(writer, names), changed)


def _complete(writer: Writer) -> None:
    # Deleting comes before writing, so that the images go even if the disk is full.
    writer.delete_reports()
    writer.delete_checkpoints()
    writer.sweep()
    for version in map(rejudge, writer.versions()):
        try:
            page = version_page(writer, version)
        except InputError as error:  # An erasure that cannot end would stop every later command that writes.
            note(f"{error} The report of version {version.number} now shows no images.")
            page = version_page(writer, version, images=False)
        writer.save(version, page)
    writer.commit(erasing=False)


def _known_name(folder: Folder, site: str, patient: str) -> str:
    """The name under which the model keeps a patient. For a DICOM Patient ID, that is its hash."""
    patients = folder.splits(site)
    if not patients:
        sites = dict.fromkeys(version.lesson.site for version in folder.versions())
        raise InputError(f"{folder.path} knows no site {site}. Give --site one of: {', '.join(sites)}.")
    for name in (patient, hash_patient(patient)):
        if name in patients:
            return name
    close = get_close_matches(patient, patients) or sorted(patients)[:3]
    raise InputError(
        f"{folder.path} knows no patient {patient} at {site}, so nothing was erased. "
        f"Write the name as the site does, such as {', '.join(close)}."
    )


def _names_and_marks(folder: Folder, site: str, patient: str) -> tuple[set[tuple[str, str]], set[str]]:
    """Each (site, patient) that is this patient, since data may be learnt again under other names; and their marks."""
    names = {(name, patient) for name in folder.aliases(site) if patient in folder.splits(name)}
    known = [((v.lesson.site, p), mark) for v in folder.versions() for p, mark in v.lesson.marks.items()]
    marks = {mark for name, mark in known if name in names}
    return names | {name for name, mark in known if mark in marks}, marks


def _trained_on(folder: Folder, names: set[tuple[str, str]]) -> list[int]:
    first = {
        version.number
        for version in folder.versions()
        if any(version.lesson.site == site and version.lesson.splits.get(name) == "train" for site, name in names)
    }
    return [v.number for v in folder.versions() if any(step.number in first for step in folder.lineage(v.number))]
