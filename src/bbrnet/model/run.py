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
from bbrnet.store.folder import Folder, require_outside
from bbrnet.store.records import Lesson, Version


@dataclass(frozen=True)
class Material:
    """A site's training and validation frames at the network's shape. Of test patients, it has only the marks."""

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
    require_outside(folder.path, site.cache)
    site = site.as_remembered(folder.splits(site.name))
    if erased := folder.erased(site.name) & site.splits.keys():
        note(f"Left out, since they were erased: {', '.join(sorted(erased))}.")
    prepared = (site := site.without(erased)).prepare(shape)
    train, val = prepared.split("train"), prepared.split("val")
    if renamed := _erased_under_another_name(folder, site, train + val):
        note(f"Left out, since they were erased under another name: {', '.join(sorted(renamed))}.")
        return gather(folder, site.without(renamed), shape)
    _require_something_to_learn(site, train, val)
    for text in site.notes:
        note(text)
    if not val:
        note(f"{site.name} has no validation frame, so no later update can show that it is not forgotten.")
    lesson = Lesson(
        site=site.name,
        structures=prepared.structures,
        splits=site.splits,
        marks=_marks(folder, site, prepared.samples),
        fingerprint=prepared.fingerprint,
    )
    return Material(site, train, val, lesson)


def run_key(folder: Folder, parent: int | None, material: Material, settings: ModelSettings, *more: object) -> str:
    """A hash of all that decides a run's result."""
    erased = [(erasure.site, erasure.patient) for erasure in folder.index.erased]
    parts = [parent, material.lesson.site, material.lesson.fingerprint, settings.model_dump(mode="json"), erased, more]
    return checksum(json.dumps(parts, sort_keys=True).encode())


def _marks(folder: Folder, site: Site, samples: list[Sample]) -> dict[str, str]:
    """A drawn frame of each patient where there is one: a volume's blank slices tell no site from another."""
    # A patient whom another site knows keeps that mark, in whatever order the files come, so that erasure finds both.
    known = {mark for v in folder.versions() if v.lesson.site != site.name for mark in v.lesson.marks.values()}
    scored = [sample for sample in samples if sample.frame.scored]
    scored.sort(key=lambda s: (s.mask.any(), s.image.min() < s.image.max(), s.frame.digest in known))
    return {sample.frame.patient: sample.frame.digest for sample in scored}


def _erased_under_another_name(folder: Folder, site: Site, samples: list[Sample]) -> set[str]:
    """Patients who have an erased frame, or who were erased when this folder had another site's name."""
    digests = {digest for erasure in folder.index.erased for digest in erasure.digests}
    marks = ((sample.frame.patient, sample.frame.digest) for sample in samples)
    return {s.frame.patient for s in copies(samples, digests)} | (folder.erased(site.name, marks) & site.splits.keys())


def _require_something_to_learn(site: Site, train: list[Sample], val: list[Sample]) -> None:
    remedy = "Put some patients with drawn masks in the train split of cases.csv."
    if not train:
        raise InputError(f"{site.path} has no training frame left. {remedy}")
    if not any(sample.mask.any() for sample in train + val):
        raise InputError(f"{site.path} has nothing drawn, but for test patients. {remedy}")
