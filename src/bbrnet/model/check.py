"""A hospital scores a version on its own data. Only the scores reach the model folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bbrnet.data.frames import Sample
from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.model.erasure import changing
from bbrnet.model.trial import Jury
from bbrnet.model.verdict import rejudge
from bbrnet.report.version_page import version_page
from bbrnet.store.folder import Folder
from bbrnet.store.records import SiteScores, Version


def check(path: Path, site: Site, number: int) -> None:
    """Add a site's validation scores to a version's verdict. A waiting version that now passes becomes current."""
    _require_judged(Folder.open(path), site, number)
    with changing(path) as writer:
        version = writer.version(number)
        site = _validation_patients(writer, site)
        structures = _recognise(writer, site)

        def frames() -> Iterator[Sample]:
            return (replace(s, mask=s.labels(structures), structures=structures) for s in site.scored("val"))

        jury = Jury(writer, version.parent, version.baseline, version.lesson.site)
        scores = jury.trial(site.name, "check", frames).scores(jury.network(number))
        version = rejudge(_with_scores(version, site.name, scores))
        writer.save(version, version_page(writer, version))
        if version.verdict.outcome == "pass" and number in writer.index.waiting:
            writer.commit(current=number, waiting=[])


def _require_judged(folder: Folder, site: Site, number: int) -> None:
    version = folder.version(number)
    if version.baseline is None:
        raise InputError(
            f"Version {number} is the first, so it has nothing to be compared with. Use `bbrnet evaluate`."
        )
    if site.name not in version.scores:
        raise InputError(
            f"{site.path}: the verdict of version {number} is not about a site called {site.name}, but about "
            f"{', '.join(version.scores)}. Say which of them this is with --name."
        )


def _validation_patients(folder: Folder, site: Site) -> Site:
    """The site with only those patients whom the model holds out for validation."""
    remembered = folder.splits(site.name)
    others = {patient for patient in site.splits if remembered.get(patient) != "val"}
    return site.with_splits(remembered).without(others | folder.erased(site.name))


def _recognise(folder: Folder, site: Site) -> tuple[str, ...]:
    """The structures learnt from this data. Another hospital's folder of the same name could give a false pass."""
    lessons = [version.lesson for version in folder.versions() if version.lesson.site == site.name]
    for sample in site.scored("val"):
        for lesson in lessons:
            if lesson.marks.get(sample.frame.patient) != sample.frame.digest:
                continue
            if missing := [name for name in lesson.structures if name not in site.structures]:
                raise InputError(
                    f"{site.path} has {', '.join(site.structures)}, but was learnt with {', '.join(missing)}. "
                    "Give the --label options that it was learnt with."
                )
            return tuple(name for name in sample.structures if any(name in each.structures for each in lessons))
    raise InputError(
        f"{site.path} has none of the validation frames that {site.name} had when it was learnt. "
        "Run `check` on that site's own folder."
    )


def _with_scores(version: Version, site: str, new: SiteScores) -> Version:
    """Patients who were not scored again keep their scores: a site may have come in several folders."""
    old = version.scores[site]
    merged = {name: getattr(old, name) | getattr(new, name) for name in ("before", "after", "first")}
    return version.model_copy(
        update={"scores": version.scores | {site: old.model_copy(update=merged | {"source": new.source})}}
    )
