"""Results on standard output. Users' text is never read as markup or as a terminal command."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from bbrnet.progress import note, plain


def say(text: str = "") -> None:
    """Print a line of results."""
    print(plain(text))


def mention_waiting(waiting: Sequence[int], used: int) -> None:
    """Whoever uses a model should know that its latest update may not be in it."""
    for number in waiting:
        instead = "" if number == used else f" This is version {used}."
        note(f"Version {number} did not pass, and waits for a decision: see `bbrnet history`.{instead}")


def print_json(result: Any) -> None:
    """Print one JSON object. NaN and infinity, which JSON lacks, become null."""
    print(json.dumps(_finite(result), indent=2, default=str, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table. Floats get three decimals; None and NaN show as a dash."""
    from rich.cells import cell_len

    lines = [[plain(name) for name in header], *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    if title:
        say(title)
    for line in lines:
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.3f}" if math.isfinite(value) else "-"
    return "-" if value is None else plain(value).replace("\n", " ")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
