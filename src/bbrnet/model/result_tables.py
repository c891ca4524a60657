"""The tables in a folder of results. Rows of earlier runs stay, unless they are measured again."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bbrnet.data.problems import FileError, read_text
from bbrnet.data.writers.destination import CAVITIES, ECHO_TABLE, FRAMES_TABLE
from bbrnet.data.writers.staging import staged
from bbrnet.data.writers.table import text_cell, write_csv
from bbrnet.metrics.simpson import Rule
from bbrnet.model.exam_parts import Part, exam_rows, read_parts, with_their_exams, write_parts
from bbrnet.model.findings import Findings
from bbrnet.progress import note

Row = dict[str, Any]


class Tables:
    def __init__(self, out: Path) -> None:
        """Read what is there first, so that a table that cannot be added to is refused before any work."""
        self._out, self._parts = out, read_parts(out / CAVITIES)
        self._frames, self._exams = _read(out / FRAMES_TABLE, "file"), _read(out / ECHO_TABLE, "files")

    def add(self, files: Mapping[str, tuple[Path, Findings]], rule: Rule) -> list[Row]:
        """Write the rows of each result, given with its input, and return those of their exams."""
        new = {name: Part.of(*each) for name, each in files.items()}
        parts = with_their_exams(new, self._parts)
        exams, redone = exam_rows(parts, rule), set(map(text_cell, files))
        frames = [row for row in self._frames if row["file"] not in redone]
        frames += [{"file": name, **row} for name, (_, findings) in files.items() for row in findings.rows()]
        echo = [*self._other_exams(parts), *({**row, "files": " | ".join(_listed(row["files"]))} for row in exams)]
        with staged(self._out) as folder:
            for table, rows in ((FRAMES_TABLE, frames), (ECHO_TABLE, echo)):
                if rows:
                    write_csv(folder / table, rows)
                else:
                    (self._out / table).unlink(missing_ok=True)
            if any(part.cavities for part in (*self._parts.values(), *new.values())):
                write_parts(folder / CAVITIES, self._parts | new)
        return exams

    def _other_exams(self, names: Iterable[str]) -> Iterator[Row]:
        measured = set(_listed(names))
        for row in self._exams:
            if measured.isdisjoint(files := row["files"].split(" | ")):
                yield row
            elif not measured.issuperset(files):
                note(
                    f"{self._out / ECHO_TABLE} loses its row for {row['files']}, as the inputs that were not done "
                    "again have changed or gone. Predict these files together."
                )


def _listed(names: Iterable[str]) -> list[str]:
    """Names as they stand in an exam's cell, where a bar parts them."""
    return [text_cell(name).replace("|", r"\|") for name in names]


def _read(path: Path, key: str) -> list[Row]:
    rows = list(csv.DictReader(io.StringIO(read_text(path)), restval="")) if path.exists() else []
    if any(key not in row or None in row for row in rows):
        raise FileError(path, "was saved in another form, so no rows can be added. Move it, or save it with commas.")
    return rows
