"""The sites of a study, checked and fingerprinted before anything trains."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from bbrnet.data.frames import Sample, Split
from bbrnet.data.phantoms import write_site
from bbrnet.data.prepared import Prepared
from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.methods.priority import class_presence, class_scores
from bbrnet.study.spec import SiteSpec, StudySpec

_SURVEY_SHAPE = (256, 256)


@dataclass(frozen=True)
class StudySite:
    site: Site
    structures: tuple[str, ...]
    split: Literal["val", "test"]
    """The split that is scored."""
    learnt: str
    """A hash of what training sees."""
    scored: str
    """A hash of what scoring sees."""
    patients: Counter[Split]
    frames: Counter[Split]
    balanced: bool
    """Whether Eq. 12 is the same for every training frame, which makes the weighted sampler uniform."""

    def scored_frames(self) -> Iterator[Sample]:
        return self.site.scored(self.split)


def open_site(study: StudySpec, name: str, out: Path, sizes: set[int]) -> StudySite:
    """`sizes` are those of the networks that learn the site."""
    site = _open(study.sites[name], name, study.cache, out)
    prepared = site.prepare(_SURVEY_SHAPE)
    frames, patients = Counter(sample.frame.split for sample in prepared.samples), Counter(site.splits.values())
    split = study.split if frames[study.split] else "val"
    if not frames[split]:
        raise InputError(f"{site.path} has no {study.split} patients to score.")
    digest = hashlib.sha256(name.encode())
    for sample in site.scored(split):
        digest.update(repr((sample.frame.patient, sample.frame.digest, sample.structures)).encode())
        digest.update(sample.mask.tobytes())
    # A small structure can vanish from a frame at one size and not at another.
    shapes = ((size, size) for size in sizes)
    balanced = all(_balanced(prepared if shape == _SURVEY_SHAPE else site.prepare(shape)) for shape in shapes)
    learnt, scored = f"{name}:{prepared.fingerprint}", digest.hexdigest()[:32]
    return StudySite(site, prepared.structures, split, learnt, scored, patients, frames, balanced)


def _balanced(prepared: Prepared) -> bool:
    return len(np.unique(class_scores(class_presence(prepared.split("train"), prepared.structures)))) == 1


def _open(spec: SiteSpec, name: str, cache: Path | None, out: Path) -> Site:
    path = spec.path
    if spec.phantom:
        path = out / "phantoms" / f"{spec.phantom}-{spec.patients}"
        write_site(path, spec.phantom, patients=spec.patients, seed="ab".index(spec.phantom))
    assert path is not None
    site = Site.open(path, name=name, labels=spec.labels, cache=cache, folders=spec.folders, repeats=spec.repeats)
    splits = site.splits.items()
    return site.with_splits({patient: "val" if split in spec.validation else split for patient, split in splits})
