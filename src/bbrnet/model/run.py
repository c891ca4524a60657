"""What one `train`, `update` or `adopt` is about to do."""

import json
import re
from dataclasses import dataclass
from typing import Literal

from bbrnet.data.frames import Sample, Shape
from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.model.settings import ModelSettings
from bbrnet.model.witnesses import copies
from bbrnet.progress import note
from bbrnet.store.files import checksum
from bbrnet.store.folder import Folder
from bbrnet.store.records import Lesson, Version


@dataclass(frozen=True)
class Material:
    """A site's training and validation frames at the network's shape. Test patients stop here."""

    site: Site
    train: list[Sample]
    val: list[Sample]
    lesson: Lesson


@dataclass(frozen=True)
class Run:
    command: Literal["train", "update", "adopt"]
    material: Material
    settings: ModelSettings
    parent: Version | None
    key: str


def gather(folder: Folder, site: Site, shape: Shape) -> Material:
    """Decode a site, with the splits that the model remembers and without the patients that it has erased."""
    if re.search("[\ud800-\udfff]", site.name):
        raise InputError(f"The name of {site.path} is not UTF-8 text. Give the site a name with --name.")
    site = _as_remembered(folder, site)
    prepared = site.prepare(shape)
    samples = prepared.split("train") + prepared.split("val")
    digests = {digest for erasure in folder.index.erased for digest in erasure.digests}
    if renamed := {sample.frame.patient for sample in copies(samples, digests)}:
        note(f"Left out, since they have frames that were erased under another name: {', '.join(sorted(renamed))}.")
        return gather(folder, site.without(renamed), shape)
    train, val = prepared.split("train"), prepared.split("val")
    if not train:
        raise InputError(f"{site.path} has no training frame left. Put some patients in the train split of cases.csv.")
    for text in site.notes:
        note(text)
    lesson = Lesson(
        site=site.name,
        structures=prepared.structures,
        splits=site.splits,
        marks={sample.frame.patient: sample.frame.digest for sample in val if sample.frame.scored},
        fingerprint=prepared.fingerprint,
    )
    return Material(site, train, val, lesson)


def run_key(folder: Folder, parent: int | None, material: Material, settings: ModelSettings, *more: object) -> str:
    """A hash of all that decides a run's result."""
    erased = [(erasure.site, erasure.patient) for erasure in folder.index.erased]
    parts = [parent, material.lesson.site, material.lesson.fingerprint, settings.model_dump(mode="json"), erased, more]
    return checksum(json.dumps(parts, sort_keys=True).encode())


def _as_remembered(folder: Folder, site: Site) -> Site:
    remembered = folder.splits(site.name)
    erased = {erasure.patient for erasure in folder.index.erased if erasure.site == site.name} & site.splits.keys()
    if erased:
        note(f"Left out, since they were erased: {', '.join(sorted(erased))}.")
    moved = {
        case.patient for case in site.cases if case.split and remembered.get(case.patient, case.split) != case.split
    }
    if moved:
        note(f"{len(moved)} patients, such as {min(moved)}, stay in the split that they first had in this model.")
    return site.with_splits(remembered).without(erased)
