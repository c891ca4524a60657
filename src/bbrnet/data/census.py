"""A decoded site as a whole: the checks that span cases, and what `inspect` reports."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from bbrnet.data.case import some
from bbrnet.data.copies import find_copies
from bbrnet.data.frames import Frame, Shape, Split
from bbrnet.data.legend import show_value
from bbrnet.data.problems import Problem
from bbrnet.data.survey import Record

if TYPE_CHECKING:
    from bbrnet.data.site import Site

_MOSTLY = 0.7


@dataclass(frozen=True)
class Inspection:
    site: str
    layout: str = ""
    patients: int = 0
    cases: int = 0
    frames: list[Frame] = field(default_factory=list, repr=False)
    labels: Mapping[str, list[str]] = field(default_factory=dict)
    """Each structure's mask values."""
    pixels: Mapping[str, int] = field(default_factory=dict)
    """Each structure's mask pixels, at the files' own size."""
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    reliability: Mapping[str, float] | None = None
    """With a model: how well each case's masks agree with it, from 0 to 1."""

    @property
    def failed(self) -> list[Problem]:
        """The problems that stop training."""
        return [problem for problem in self.problems if problem.fatal]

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
            "problems": [asdict(problem) for problem in self.problems],
        } | ({} if self.reliability is None else {"reliability": dict(self.reliability)})


class Census:
    """The frames of a site's sound cases, each with its slot in the cache, and everything that is wrong."""

    def __init__(self, site: "Site", results: Sequence[Record | list[Problem]]) -> None:
        self.site = site
        self.records = [(case, r) for case, r in zip(site.cases, results, strict=True) if isinstance(r, Record)]
        self.problems = [*site.problems, *(problem for r in results if isinstance(r, list) for problem in r)]
        self.problems = list(dict.fromkeys(self.problems))
        self.notes: list[str] = []
        self.frames = [
            (site.frame(case, record.shape, record.spacing, place, digest, scored), slot)
            for case, record in self.records
            for place, digest, scored, slot in record.entries
        ]
        self.left_out: set[Frame] = set()
        self._check_copies()
        self._check_drawing()
        self._note_guesses()
        self._note_inversion()

    @property
    def failed(self) -> bool:
        return any(problem.fatal for problem in self.problems)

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
        problems, copies = find_copies(self.site, [frame for frame, _ in self.frames])
        self.problems += problems
        if not copies:
            return
        names = some(list(dict.fromkeys(f"{c.case} (as {kept.case}, in {kept.split})" for c, kept in copies.items())))
        tested = any(kept.split == "test" for kept in copies.values())
        if tested or 2 * len(copies) <= sum(frame.split == "train" for frame, _ in self.frames):
            self.left_out = set(copies)
            self.notes.append(f"Images that are identical to held-out ones are not learnt from: {names}.")
        else:
            self.notes.append(f"Most training images are also validation images, whose scores mean little: {names}.")

    def _note_guesses(self) -> None:
        for kind, other, empty in (("clips", "volumes", "are skipped"), ("volumes", "clips", "count as background")):
            if names := [case.name for case, record in self.records if record.guessed == kind]:
                self.notes.append(
                    f"Taken for {kind}, whose empty frames {empty}: {some(names)}. "
                    f'If that is wrong, put stacks = "{other}" at the top of site.toml.'
                )

    def _note_inversion(self) -> None:
        area = sum(math.prod(frame.shape) for frame, _ in self.frames)
        for name, pixels in self.pixels().items():
            if pixels > _MOSTLY * area:
                self.notes.append(
                    f"{name} covers {pixels / area:.0%} of the frames. "
                    f"If the masks are black on white, give --label background=255 --label {name}=0."
                )

    def _check_drawing(self) -> None:
        if empty := [case.name for case, record in self.records if not record.entries and not case.source.skip_ends]:
            self.notes.append(f"No frame is drawn in {some(empty)}, so they are left out.")
        if self.failed:
            return
        undrawn = [name for name, count in self.pixels().items() if not count]
        if not self.frames or len(undrawn) == len(self.site.structures):
            message = "has nothing drawn: every mask is empty. Check the masks' export and the labels' values."
            self.problems.append(Problem(str(self.site.path), message))
        elif undrawn:
            self.notes.append(f"No mask holds {some(undrawn)}, so the site counts as not drawing it.")
        learnt = self.pixels(("train", "val"))
        tested = [name for name, count in learnt.items() if not count and name not in undrawn]
        if tested and any(frame.split != "test" for frame, _ in self.frames):
            self.notes.append(f"Only test masks hold {some(tested)}, so it is not learnt here.")
