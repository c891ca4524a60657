"""Score a version of a model, or another tool's masks, on a site."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from bbrnet.data.case import some
from bbrnet.data.frames import Pixels, Sample
from bbrnet.data.legend import canonical
from bbrnet.data.paths import expanded
from bbrnet.data.problems import refuse
from bbrnet.data.site import Site
from bbrnet.data.writers.staging import staged
from bbrnet.data.writers.table import write_csv
from bbrnet.errors import InputError
from bbrnet.metrics.simpson import Rule, check_rule
from bbrnet.model.echo_agreement import EchoAgreement
from bbrnet.model.frame_scores import FrameScores, summarise
from bbrnet.model.other_masks import OtherMasks
from bbrnet.progress import task

if TYPE_CHECKING:
    from bbrnet.model.loaded import Loaded

Scope = Literal["train", "val", "test", "all"]


class _Tool(Protocol):
    structures: tuple[str, ...]

    def segment(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Pixels]]: ...


@dataclass(frozen=True, repr=False)
class Evaluation:
    site: str
    split: Scope
    frames: list[FrameScores]
    echo: EchoAgreement
    trained_on: int | None
    """How many of the patients the model was trained on. None for another tool's masks."""
    by: tuple[str, ...]
    notes: list[str]

    @property
    def dice(self) -> float:
        return summarise(self.frames)["dice"]

    def breakdown(self, column: str) -> dict[str, dict[str, Any]]:
        """A summary for each value in a column of `cases.csv`."""
        [column] = _columns(self.site, {*self.by, *(name for each in self.frames for name in each.columns)}, [column])
        groups = defaultdict(list)
        for each in self.frames:
            groups[each.columns.get(column, "")].append(each)
        return {value: summarise(groups[value]) for value in sorted(groups)}

    def summary(self) -> dict[str, Any]:
        """What `--json` prints for this site."""
        return {
            "split": self.split,
            "trained_on": self.trained_on,
            **summarise(self.frames),
            "by": {column: self.breakdown(column) for column in self.by},
            "echo": self.echo.summary() if self.echo.drawn else None,
            "notes": self.notes,
        }

    def write(self, folder: Path | str) -> list[Path]:
        """Write the scores of each case, the echo measures of each patient, and their Bland-Altman plot."""
        folder, name = expanded(folder), file_name(self.site)
        with staged(folder) as staging:
            echo, plot = f"{name}-echo.csv", f"{name}-bland-altman.png"
            write_csv(staging / f"{name}-scores.csv", [row for each in self.frames for row in each.rows()])
            if self.echo.drawn:
                write_csv(staging / echo, self.echo.rows())
            if agreements := self.echo.agreements():
                from bbrnet.report.agreement import plot_agreement

                plot_agreement(agreements, self.site, staging / plot)
            for earlier in (echo, plot):  # Left beside the new scores, these would pass for theirs.
                (folder / earlier).unlink(missing_ok=True)
            return sorted(folder / path.name for path in staging.iterdir())


def file_name(site: str) -> str:
    """A site's name as the start of its files' names."""
    return re.sub(r"[^\w-]", "_", site)[:60]


def evaluate(
    loaded: "Loaded", site: Site, split: Scope | None = None, *, by: Sequence[str] = (), rule: Rule = "textbook"
) -> Evaluation:
    """Score a version on a split: by default the test patients, or else the validation patients."""
    from bbrnet.networks.segmenter import Segmenter

    result = _score(Segmenter(loaded.network), site.as_remembered(loaded.trained.get(site.name, {})), split, by, rule)
    frames = [each.frame for each in result.frames]
    # Folders and patients that were renamed are known by their images.
    names = loaded.aliases(site.name, ((frame.patient, frame.digest) for frame in frames)) & loaded.trained.keys()
    trained = {patient for name in names for patient, part in loaded.trained[name].items() if part == "train"}
    seen = {frame.patient for frame in frames if frame.patient in trained or frame.digest in loaded.trained_marks}
    return replace(result, trained_on=len(seen))


def evaluate_masks(
    folder: Path | str, site: Site, split: Scope | None = None, *, by: Sequence[str] = (), rule: Rule = "textbook"
) -> Evaluation:
    """Score a folder of masks that are named like the site's images."""
    return _score(OtherMasks(expanded(folder), site), site, split, by, rule)


def _score(tool: _Tool, site: Site, split: Scope | None, by: Sequence[str], rule: Rule) -> Evaluation:
    check_rule(rule)
    names = {"patient", "case", "split", *(column for case in site.cases for column in case.columns)}
    split, columns = _choose_split(site, split), _columns(site.path, names, by)
    _require_shared_structure(site, tool.structures)
    frames: list[FrameScores] = []
    cases = [
        case for case in site.cases if split in ("all", site.splits[case.patient]) and case.source.scored != "none"
    ]
    with task(f"Scoring {site.name}", len(cases)) as advance:
        for sample, labels in tool.segment(site.scored(split)):
            advance(not frames or frames[-1].frame.case != sample.frame.case)
            frames.append(FrameScores.measure(sample, labels))
    if not frames:
        raise InputError(f"{site.path}: nothing is drawn for the {split} patients. Choose another --split.")
    echo = EchoAgreement.measure(site, frames, rule)
    return Evaluation(site.name, split, frames, echo, None, columns, [*site.notes, *_notes(tool, frames, echo)])


def _choose_split(site: Site, split: Scope | None) -> Scope:
    present = set(site.splits.values())
    if split is None:
        return "test" if "test" in present else "val" if "val" in present else "all"
    if split not in (*present, "all"):
        refuse(site.name, site.problems)  # The likelier cause is a cases.csv that cannot be read.
        raise InputError(f"{site.path}: has no {split} patients. Give --split {', '.join(sorted(present))} or all.")
    return split


def _columns(site: Path | str, names: set[str], by: Sequence[str]) -> tuple[str, ...]:
    known = {canonical(name): name for name in names}
    wanted = [by] if isinstance(by, str) else by
    if unknown := [column for column in wanted if canonical(column) not in known]:
        raise InputError(f"{site}: its cases have no column {unknown[0]}. Give --by {', '.join(sorted(names))}.")
    return tuple(known[canonical(column)] for column in wanted)


def _require_shared_structure(site: Site, known: tuple[str, ...]) -> None:
    if not set(site.structures) & set(known):
        raise InputError(
            f"{site.path}: the site draws {', '.join(site.structures)}, but what is scored has {', '.join(known)}. "
            f"If they are the same thing, rename the site's: --label {site.structures[0]}={known[0]}."
        )


def _notes(tool: _Tool, frames: Sequence[FrameScores], echo: EchoAgreement) -> Iterator[str]:
    drawn, scored = frames[0].values["area_drawn"], [each for each in frames if each.values["dice"]]
    if unknown := [name for name in drawn if name not in tool.structures]:
        yield f"The site draws {', '.join(unknown)}, which nothing predicts, so it counts as missed."
    if absent := [name for name in drawn if all(name not in each.values["dice"] for each in scored)]:
        yield f"No frame has {', '.join(absent)} in either mask, so there is no score for that."
    if empty := {each.frame.patient for each in frames} - {each.frame.patient for each in scored}:
        yield f"Nothing is drawn or predicted for {some(sorted(empty))}, so the means leave them out."
    if 0 < (bare := sum(each.frame.spacing is None for each in frames)) < len(frames):
        yield f"{bare} of {len(frames)} frames have no spacing, and are left out of the mean distances."
    if any(each.edv_ml is None for each in echo.drawn.values()):
        yield "Without spacing there are no millilitres, and the ejection fraction assumes square pixels."
    if failed := [patient for patient in echo.drawn if patient not in echo.predicted]:
        yield f"A predicted cavity is empty, so the agreement leaves out {some(failed)}."
    if echo.ambiguous:
        yield f"Several cases share a view and phase, so there is no ejection fraction for {some(echo.ambiguous)}."
