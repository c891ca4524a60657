"""The ejection fractions of predicted files. A folder of results keeps their cavities, so that runs add up."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from bbrnet.data.folders import stamp
from bbrnet.data.problems import read_text
from bbrnet.data.readers import stem
from bbrnet.data.writers.destination import foreign
from bbrnet.metrics.cavity import Cavity
from bbrnet.metrics.exams import complete_views, exam_ejection, exam_name, is_other_view, view_in
from bbrnet.metrics.simpson import Rule
from bbrnet.model.findings import Findings


@dataclass(frozen=True)
class Part:
    """What one file adds to its exam."""

    input: str
    stamp: tuple[int, ...]
    cavities: dict[str, Cavity | None]
    """By phase."""
    unfamiliar: bool

    @classmethod
    def of(cls, path: Path, findings: Findings) -> "Part":
        flags = findings.unfamiliar
        cavities = {} if is_other_view(stem(path)) else findings.cavities
        return cls(str(path), stamp(path), cavities, any(flags[place] for place in findings.phases.values()))

    @property
    def exam(self) -> tuple[Path, str]:
        """An exam is the inputs of one folder whose names differ only in view and phase."""
        return Path(self.input).parent, exam_name(stem(Path(self.input)))

    @property
    def view(self) -> str:
        return view_in(stem(Path(self.input)))


def read_parts(path: Path) -> dict[str, Part]:
    try:
        return TypeAdapter(dict[str, Part]).validate_python(json.loads(read_text(path))) if path.exists() else {}
    except ValueError as error:
        raise foreign(path) from error


def write_parts(path: Path, parts: Mapping[str, Part]) -> None:
    path.write_text(json.dumps({name: asdict(part) for name, part in parts.items() if part.cavities}))


def with_their_exams(new: Mapping[str, Part], earlier: Mapping[str, Part]) -> dict[str, Part]:
    """Add the earlier parts of the same exams. An input that has changed or gone may have been another patient's."""
    exams = {part.exam for part in new.values()}
    same = {
        name: part for name, part in earlier.items() if part.exam in exams and part.stamp == stamp(Path(part.input))
    }
    return same | dict(new)


def exam_rows(parts: Mapping[str, Part], rule: Rule) -> list[dict[str, Any]]:
    exams: dict[tuple[Path, str], dict[str, Part]] = defaultdict(dict)
    for name, part in parts.items():
        if part.cavities:
            exams[part.exam][name] = part
    return [row for exam in exams.values() for row in _measure(exam, rule)]


def _measure(parts: Mapping[str, Part], rule: Rule) -> Iterator[dict[str, Any]]:
    exam = {(part.view, phase): cavity for part in parts.values() for phase, cavity in part.cavities.items()}
    views = complete_views(exam)
    if len(exam) < sum(len(part.cavities) for part in parts.values()):  # Two files show the same thing: pair none.
        for name, part in parts.items():
            yield from _measure({name: part}, rule)
    elif ejection := exam_ejection(exam, views, rule):
        used = {name: part.unfamiliar for name, part in parts.items() if part.view in views}
        yield {"files": list(used), **asdict(ejection), "rule": rule, "unfamiliar": any(used.values())}
