"""One hospital's or scanner's data."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

from bbrnet.data import cache as caches
from bbrnet.data.case import Case, some
from bbrnet.data.census import Census, Inspection
from bbrnet.data.decode import Drawing, Slice, with_other_files
from bbrnet.data.folders import unwrapped
from bbrnet.data.frames import Frame, Sample, Shape, Split
from bbrnet.data.layouts import find_cases
from bbrnet.data.legend import FOREGROUND, Labels, Legend
from bbrnet.data.paths import expanded
from bbrnet.data.prepared import Prepared
from bbrnet.data.problems import FileError, Problem, collect, refuse
from bbrnet.data.site_file import read_site_file
from bbrnet.data.splits import assign_splits, given_splits, split_conflicts
from bbrnet.data.survey import survey
from bbrnet.progress import note


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    path: Path
    layout: str
    cases: tuple[Case, ...] = field(repr=False)
    legend: Legend = field(repr=False)
    splits: dict[str, Split] = field(repr=False)
    """Each patient's split."""
    notes: tuple[str, ...] = field(repr=False)
    problems: tuple[Problem, ...] = field(repr=False)
    """Those that show without decoding. Whatever reads pixels raises them, together with its own."""
    cache: Path | None = None

    @classmethod
    def open(
        cls,
        path: Path | str,
        *,
        name: str | None = None,
        labels: Labels = (),
        cache: Path | str | None = None,
        folders: Sequence[str] = (),
        repeats: bool = False,
    ) -> "Site":
        """Find a folder's layout and cases. Nothing is decoded, and nothing is ever written there.

        `labels` names or renames structures. `cache` is a folder in which to keep decoded frames. `folders` keeps only
        the cases below folders of these names. `repeats` also takes the ED and ES that CAMUS's sequences repeat.
        """
        path = Path(os.path.abspath(expanded(path)))  # noqa: PTH100 (a linked site keeps the link's name)
        root = unwrapped(path)
        declared = read_site_file(root)
        found = find_cases(root, declared, folders)
        legend = found.legend.relabel(labels)
        if not legend.structures:
            raise FileError(path, "has no structure left to learn. Name one with --label NAME=VALUE.")
        if unknown := sum(not case.patient for case in found.cases):
            found.notes.append(
                f"Patients are unknown for {unknown} cases, so each counts as one patient. Scores are too good if a "
                "patient has several: name the patients in cases.csv."
            )
        cases = tuple(_settled(case, repeats) for case in found.cases)
        splits = assign_splits(cases, {})
        if "val" in splits.values() and "val" not in given_splits(cases).values():
            found.notes.append("The site names no validation patients, so a hash chooses a fifth of the training ones.")
        name = (name or "").strip() or declared.name or path.name
        problems = (*found.problems, *split_conflicts(cases))
        kept = None if cache is None else Path(cache).expanduser().absolute()
        return cls(name, path, found.layout, cases, legend, splits, tuple(found.notes), problems, kept)

    @property
    def structures(self) -> tuple[str, ...]:
        """Those declared, whether or not any mask holds them."""
        return self.legend.structures

    @property
    def unnamed(self) -> bool:
        """Whether the one structure is the automatic `foreground`, which says nothing of what was drawn."""
        return self.legend.binary and self.structures == (FOREGROUND,)

    def with_splits(self, remembered: Mapping[str, Split]) -> "Site":
        """The same site, with these patients in these splits."""
        return replace(self, splits=assign_splits(self.cases, remembered))

    def as_remembered(self, remembered: Mapping[str, Split]) -> "Site":
        """`with_splits` for the splits that a model remembers, with a note where they overrule the site's own."""
        given = given_splits(self.cases)
        if "val" not in given.values():
            # The hash took these from the training patients, which overrules nothing.
            given = {p: split for p, split in given.items() if (split, remembered.get(p)) != ("train", "val")}
        moved = sorted(p for p, split in given.items() if remembered.get(p, split) != split)
        text = (
            f"{some(moved)} stay in the split that they first had in this model, not the one that the site gives. "
            f"If this is another site than the {self.name} that was learnt, give it a name of its own with --name."
        )
        notes = (*self.notes, text) if moved and text not in self.notes else self.notes
        return replace(self.with_splits(remembered), notes=notes)

    def without(self, patients: Iterable[str]) -> "Site":
        """The same site without these patients. The others keep their splits."""
        gone = set(patients)
        cases = tuple(case for case in self.cases if case.patient not in gone)
        return replace(self, cases=cases, splits={case.patient: self.splits[case.patient] for case in cases})

    def inspect(self) -> Inspection:
        """Decode and check everything, and report rather than raise."""
        return Census(self, survey([case.source for case in self.cases], self.legend)).inspection()

    def prepare(self, shape: Shape) -> Prepared:
        """Decode, check and resize every frame into the cache. Raises one InputError that lists every problem."""
        cached = self._cached(shape)
        census = Census(self, cached.results)
        counts = census.pixels(("train", "val"))
        drawn = tuple(name for name in self.structures if counts[name]) or self.structures
        if drawn != self.structures and not census.failed:
            note(f"No training mask holds {some([n for n in self.structures if n not in drawn])}: it is undrawn here.")
            return replace(self, legend=self.legend.keeping(drawn)).prepare(shape)
        refuse(self.name, census.problems)
        for text in census.notes:
            note(text)
        images, masks = cached.frames[:, 0], cached.frames[:, 1]
        used = ((frame, slot) for frame, slot in census.frames if frame not in census.left_out)
        return Prepared([Sample(frame, images[slot], masks[slot], drawn) for frame, slot in used], drawn)

    def read(self, frames: Iterable[Frame]) -> Iterator[Sample]:
        """These frames, in this order, at the files' own size. Neighbours from one case share one decoding."""
        cases = {case.name: case for case in self.cases}
        for name, group in groupby(frames, lambda frame: frame.case):
            wanted, source = list(group), cases[name].source
            digests = {frame.digest for frame in wanted}
            slices = Drawing.open(source, self._learnt).slices(frame.index for frame in wanted)
            found = {s.place: s for s in slices if s.digest in digests}
            for frame in wanted:
                if frame.index not in found:
                    raise FileError(source.image, "changed while it was in use. Run the command again.")
                yield Sample(frame, found[frame.index].image, found[frame.index].mask, self._learnt.structures)

    def scored(self, split: Split | Literal["all"]) -> Iterator[Sample]:
        """A split's scored frames at the files' own size. If any file is bad, it ends by raising for all of them."""
        legend, problems = self._drawn_in(self.cases), list(self.problems)
        for case in self.cases:
            if split in ("all", self.splits[case.patient]) and case.source.scored != "none":
                try:
                    drawing = Drawing.open(case.source, legend)
                    for part in drawing.slices():
                        if part.scored and not any(problem.fatal for problem in problems):
                            yield self._sample(case, drawing, part, legend)
                except FileError as error:
                    problems += with_other_files(case.source, error.problem)
        refuse(self.name, problems)

    def frame(
        self, case: Case, shape: Shape, spacing: tuple[float, float] | None, index: int, digest: str, scored: bool
    ) -> Frame:
        """Describe one decoded frame of a case."""
        split, spacing = self.splits[case.patient], case.spacing or spacing
        return Frame(self.name, case.patient, case.name, index, split, shape, digest, spacing, scored, case.columns)

    def _sample(self, case: Case, drawing: Drawing, part: Slice, legend: Legend) -> Sample:
        frame = self.frame(case, drawing.clip.shape, drawing.clip.spacing, part.place, part.digest, part.scored)
        return Sample(frame, part.image, part.mask, legend.structures)

    def _cached(self, shape: Shape) -> caches.Cached:
        sources, shape = [case.source for case in self.cases], (shape[0], shape[1])
        if self.cache is None:
            return caches.temporary(sources, self.legend, shape)
        return caches.kept(self.cache, self.path, sources, self.legend, shape)

    @cached_property
    def _learnt(self) -> Legend:
        return self._drawn_in([case for case in self.cases if self.splits[case.patient] != "test"])

    def _drawn_in(self, cases: Sequence[Case]) -> Legend:
        """The legend of the structures that these cases hold. The first mask usually shows them all."""
        seen: set[str] = set()
        for case in cases:
            with collect([]):
                pixels = Drawing.open(case.source, self.legend).pixels()
                seen.update(name for number, name in enumerate(self.structures, 1) if pixels[number])
            if len(seen) == len(self.structures):
                break
        return self.legend.keeping(list(seen) or self.structures)


def _settled(case: Case, repeats: bool) -> Case:
    if repeats and case.source.skip_ends:
        case = replace(case, source=replace(case.source, skip_ends=False))
    # macOS may store an accent apart from its letter, which would change the hash and so the split.
    return case if case.patient else replace(case, patient=unicodedata.normalize("NFC", case.name))
