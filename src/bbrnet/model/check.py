"""A hospital scores a version on its own data. Only the scores reach the model folder."""

from pathlib import Path

from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.metrics.dice import mean_per_patient, mean_per_structure
from bbrnet.model.erasure import changing
from bbrnet.model.trial import Jury, drawn_only
from bbrnet.model.verdict import rejudge
from bbrnet.report.version_page import version_page
from bbrnet.store.folder import Folder
from bbrnet.store.records import Patients, SiteScores, Version

_OTHER_MASKS_DICE = 0.2
"""The same masks give the same Dice, and mending some moves it far less than this."""


def check(path: Path, site: Site, number: int) -> None:
    """Add a site's validation scores to a version's verdict. A waiting version that now passes becomes current."""
    _require_judged(Folder.open(path), site, number)
    with changing(path) as writer:
        version = writer.version(number)
        site = _validation_patients(writer, site)
        jury = Jury(writer, version.parent, version.baseline, version.lesson.site)
        learnt = [*(writer.version(earlier) for earlier, _ in jury.lessons), version]
        teacher, structures = _recognise(site, [each for each in learnt if each.lesson.site == site.name])
        trial = jury.trial(site.name, "check", lambda: (drawn_only(each, structures) for each in site.scored("val")))
        _require_same_masks(site, teacher, mean_per_patient(trial.score(jury.network(teacher.number))))
        version = rejudge(_with_scores(version, site.name, trial.scores(jury.network(number)), structures))
        writer.save(version, version_page(writer, version))
        if version.verdict.outcome == "pass" and number in writer.index.waiting:
            writer.commit(current=version.number, waiting=[])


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


def _recognise(site: Site, versions: list[Version]) -> tuple[Version, tuple[str, ...]]:
    """The version that learnt this data, and the structures to score. A namesake's folder could give a false pass."""
    learnt = {name for version in versions for name in version.lesson.structures}
    for sample in site.scored("val"):
        for version in versions:
            if version.lesson.marks.get(sample.frame.patient) != sample.frame.digest:
                continue
            if missing := [name for name in version.lesson.structures if name not in site.structures]:
                raise InputError(
                    f"{site.path} has {', '.join(site.structures)}, but was learnt with {', '.join(missing)}. "
                    "Give the --label options that it was learnt with."
                )
            return version, tuple(name for name in sample.structures if name in learnt)
    raise InputError(
        f"{site.path} has none of the validation frames that {site.name} had when it was learnt. "
        "Run `check` on that site's own folder."
    )


def _require_same_masks(site: Site, teacher: Version, now: Patients) -> None:
    """On masks under the wrong names every version scores next to nothing, so none would seem to have lost."""
    then = teacher.scores[site.name].after
    both = now.keys() & then.keys()
    old, new = (mean_per_structure(rows[patient] for patient in both) for rows in (then, now))
    for name, dice in new.items():
        if dice < old.get(name, 0) - _OTHER_MASKS_DICE:
            raise InputError(
                f"{site.path}: version {teacher.number} scores {dice:.3f} Dice on {name} here, and scored "
                f"{old[name]:.3f} when it was learnt. Give the --label options and masks that it was learnt with."
            )


def _with_scores(version: Version, site: str, new: SiteScores, structures: tuple[str, ...]) -> Version:
    """Patients and structures that were not scored again keep their scores: a site may have come in several folders."""

    def merge(was: Patients, now: Patients) -> Patients:
        return was | {
            p: {s: d for s, d in was.get(p, {}).items() if s not in structures} | row for p, row in now.items()
        }

    old = version.scores[site]
    merged = {name: merge(getattr(old, name), getattr(new, name)) for name in ("before", "after", "first")}
    return version.model_copy(
        update={"scores": version.scores | {site: old.model_copy(update=merged | {"source": new.source})}}
    )
