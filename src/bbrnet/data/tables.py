"""CSV files as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bbrnet.data.legend import canonical
from bbrnet.data.problems import FileError, read_text

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20

Row = dict[str, str]


def read_table(path: Path, required: Sequence[str], aliases: Mapping[str, str]) -> Iterator[tuple[int, Row]]:
    """Each row that is not empty, with its line number. Cells stay text; column names are made canonical."""
    lines = io.StringIO(read_text(path)).readlines()
    try:
        start, delimiter, typed, header = _find_header(path, lines, required, aliases)
        # An open quote swallows the rest of the file, and so also the two empty lines added here.
        reader = csv.reader([*lines[start + 1 :], "\n", "\n"], delimiter=delimiter, skipinitialspace=True)
        end = start + 1
        for raw in reader:
            cells, line, end = [cell.strip() for cell in raw], end + 1, start + 1 + reader.line_num
            if raw and end > len(lines):
                raise FileError(path, f"line {line} opens a quote that is never closed. Close or remove it.")
            if not any(cells) or (cells[0].startswith("#") and not any(cells[1:])) or raw == typed:
                continue
            if any(cells[len(header) :]):
                message = f"line {line} has more cells than the header. Put quotes round a cell that has {delimiter!r}."
                raise FileError(path, message)
            cells += [""] * (len(header) - len(cells))
            yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise FileError(path, f"is not a CSV table ({error}). Save it again as CSV.") from error


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str], list[str]]:
    """The header is the first line that names the required columns. That also tells the delimiter."""
    lone = None
    for start, line in enumerate(lines[:_MOST_TITLE_LINES]):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in _DELIMITERS}
        for delimiter, typed in sorted(splits.items(), key=lambda item: -len(item[1])):
            names = [canonical(cell) for cell in typed]
            header = [name if aliases.get(name) in names else aliases.get(name, name) for name in names]
            if set(required) <= set(header):
                if twice := {name for name in header if name and header.count(name) > 1}:
                    raise FileError(path, f"has the column {min(twice)} twice. Remove or rename one.")
                if sum(map(bool, header)) > 1:
                    return start, delimiter, typed, header
                # One name alone may be a title, such as "Cases".
                lone = lone or (start, delimiter, typed, header)
    if lone:
        return lone
    raise FileError(path, f"has no header line with the column {', '.join(required)}. Add one, with commas between.")


def parse_number(text: str) -> float | None:
    """A finite number, with a decimal point or a decimal comma."""
    if not re.fullmatch(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?", text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None
