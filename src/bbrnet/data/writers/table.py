"""CSV files that a spreadsheet opens without running anything."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

_NEGATIVE = re.compile(r"-\d+\.\d+")


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write a column for every key that any row has."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def text_cell(text: str) -> str:
    """Text as it is read back from a table. A file's name may hold bytes that are not UTF-8."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NEGATIVE.fullmatch(text)
    return (f"'{text}" if formula else text).encode(errors="backslashreplace").decode()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return text_cell(value) if isinstance(value, str) else value
