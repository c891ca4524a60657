"""A decoded site as a whole: the checks that span cases, and what `inspect` reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bbrnet.data.case import Case, some
from bbrnet.data.frames import Frame, Shape, Split
from bbrnet.data.legend import show_value
from bbrnet.data.problems import Problem
from bbrnet.data.splits import given_splits
from bbrnet.data.survey import Record

if TYPE_CHECKING:
    from bbrnet.data.site import Site


@dataclass(frozen=True)
class Inspection:
    site: str
    layout: str
    patients: int
    cases: int
    frames: list[Frame]
    labels: Mapping[str, list[str]]
    """Each structure's mask values."""
    pixels: Mapping[str, int]
    """Each structure's mask pixels, at the files' own size."""
    notes: list[str]
    problems: list[Problem]
    reliability: Mapping[str, float] | None = field(default=None)
    """With a model: how well each case's masks agree with it, from 0 to 1."""

    @property
    def splits(self) -> dict[str, dict[str, int]]:
        groups = {split: [f for f in self.frames if f.split == split] for split in ("train", "val", "test")}
        return {
            split: {
                "patients": len({frame.patient for frame in frames}),
                "cases": len({frame.case for frame in frames}),
                "frames": len(frames),
            }
            for split, frames in groups.items()
        }

    @property
    def sizes(self) -> Counter[Shape]:
        return Counter(frame.shape for frame in self.frames)

    @property
    def spacings(self) -> Counter[tuple[float, float] | None]:
        return Counter(frame.spacing for frame in self.frames)

    def to_json(self) -> dict[str, Any]:
        return {
            "site": self.site,
            "layout": self.layout,
            "patients": self.patients,
            "cases": self.cases,
            "frames": len(self.frames),
            "splits": self.splits,
            "labels": dict(self.labels),
            "pixels": dict(self.pixels),
            "sizes": [{"width": x, "height": y, "frames": n} for (y, x), n in self.sizes.most_common()],
            "spacing": [{"x_mm": s[1], "y_mm": s[0], "frames": n} for s, n in self.spacings.most_common() if s],
            "notes": self.notes,
            "problems": [{"file": problem.file, "message": problem.message} for problem in self.problems],
        } | ({} if self.reliability is None else {"reliability": dict(self.reliability)})


class Census:
    """The frames of a site's sound cases, each with its slot in the cache, and everything that is wrong."""

    def __init__(self, site: "Site", results: Sequence[Record | Problem]) -> None:
        self.site = site
        self.records = [(case, r) for case, r in zip(site.cases, results, strict=True) if isinstance(r, Record)]
        self.problems = [*site.problems, *(result for result in results if isinstance(result, Problem))]
        self.notes: list[str] = []
        self.frames = [
            (site.frame(case, record.shape, record.spacing, place, digest, scored), slot)
            for case, record in self.records
            for place, digest, scored, slot in record.entries
        ]
        self._check_copies()
        self._check_drawing()

    def pixels(self, splits: Sequence[Split] = ("train", "val", "test")) -> dict[str, int]:
        rows = [record.pixels for case, record in self.records if self.site.splits[case.patient] in splits]
        return {name: sum(row[place] for row in rows) for place, name in enumerate(self.site.structures)}

    def inspection(self) -> Inspection:
        site = self.site
        values = {} if site.legend.binary else site.legend.names
        return Inspection(
            site=site.name,
            layout=site.layout,
            patients=len(site.splits),
            cases=len(site.cases),
            frames=[frame for frame, _ in self.frames],
            labels={name: [show_value(v) for v in values if values[v] == name] for name in site.structures},
            pixels=self.pixels(),
            notes=[*site.notes, *self.notes],
            problems=self.problems,
        )

    def _check_copies(self) -> None:
        """Refuse an image that is in two splits. Where our own hash split them, do not train on it instead."""
        cases: dict[str, Case] = {case.name: case for case in self.site.cases}
        given = given_splits(self.site.cases)
        first: dict[str, Frame] = {}
        clashes: dict[tuple[str, str], Problem] = {}
        held_out = set()
        for frame, _ in self.frames:
            other = first.setdefault(frame.digest, frame)
            if other.split == frame.split:
                continue
            if given.get(frame.patient, "train") == given.get(other.patient, "train"):
                held_out.add(frame.digest)
                continue
            message = (
                f"is in the {frame.split} split, and holds an image identical to one in "
                f"{cases[other.case].source.image}, which is in {other.split}. Remove one, or put both in one split."
            )
            clashes[frame.case, other.case] = Problem(str(cases[frame.case].source.image), message)
        self.problems += clashes.values()
        if copies := {
            frame: frame.case for frame, _ in self.frames if frame.digest in held_out and frame.split == "train"
        }:
            self.frames = [(frame, slot) for frame, slot in self.frames if frame not in copies]
            names = some(sorted(set(copies.values())))
            self.notes.append(f"Frames of {names} are copies of validation frames, and are not trained on.")

    def _check_drawing(self) -> None:
        if empty := [case.name for case, record in self.records if not record.entries and not case.source.skip_ends]:
            self.notes.append(f"No frame is drawn in {some(empty)}, so they are left out.")
        if self.problems:
            return
        undrawn = [name for name, count in self.pixels().items() if not count]
        if len(undrawn) == len(self.site.structures):
            message = "has nothing drawn: every mask is empty. Check the masks' export and the labels' values."
            self.problems.append(Problem(str(self.site.path), message))
        elif undrawn:
            self.notes.append(f"No mask holds {some(undrawn)}, so the site counts as not drawing it.")
