"""`cases.csv`: each case's patient, split, spacing and other columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from bbrnet.data.case import Case, Found, some
from bbrnet.data.lost_splits import looks_like_splits
from bbrnet.data.problems import FileError, collect
from bbrnet.data.readers import stem
from bbrnet.data.splits import parse_split
from bbrnet.data.tables import Row, parse_number, read_table

_SPACING = ("spacing_y_mm", "spacing_x_mm")
_COLUMNS = ("case", "patient", "split", *_SPACING)
_ALIASES = {
    **dict.fromkeys(("case_id", "caseid", "case_name", "cases", "file", "filename", "file_name", "image"), "case"),
    **dict.fromkeys(("patient_id", "patientid", "patients", "subject", "subject_id"), "patient"),
    **dict.fromkeys(("splits", "data_split", "set", "subset", "partition"), "split"),
    "spacing_x": "spacing_x_mm",
    "spacing_y": "spacing_y_mm",
}
_LIKE_PATIENT = re.compile(
    r"(pat|patient|subj|subject|participant)(_?(u?id|name|number|no|nr|code))?|(p|pt|person)_?id|mrn"
)
_LIKE_SPACING = re.compile(r"spacing|pixel_?size")
_SPACING_RANGE_MM = (1e-5, 20)


def apply_case_table(path: Path, found: Found) -> None:
    """Give the found cases what the table says of them."""
    rows = list(read_table(path, ["case"], _ALIASES))
    columns = rows[0][1].keys() if rows else {"patient"}
    lookup, reported = _case_finder(path.parent, found.cases), {stem(Path(problem.file)) for problem in found.problems}
    _check_columns(path, set(columns), [(row, lookup(row["case"])) for _, row in rows])
    if not set(_SPACING) & set(columns) and (unused := list(filter(_LIKE_SPACING.search, columns))):
        found.notes.append(f"{path.name}'s {some(unused)} sets no spacing. Give spacing_x_mm and spacing_y_mm.")
    listed: dict[str, Case] = {}
    unlisted = {case.name: case for case in found.cases}
    for line, row in rows:
        error = partial(_line_error, path, line)
        with collect(found.problems):
            if case := lookup(row["case"]):
                unlisted.pop(case.name, None)
                described = _describe(case, row, error)
                if listed.setdefault(case.name, described) != described:
                    raise error(_twice(listed[case.name], described))
            elif stem(row["case"]) not in reported:
                raise error(f"no image is named {row['case']!r}. Correct or remove the line.")
    for case in unlisted.values() if {"patient", "split"} & set(columns) else ():
        found.complain(case.source.image, f"has no line in {path.name}, so its patient and split are unknown. Add one.")
    found.cases = [listed.get(case.name, case) for case in found.cases]
    _check_spellings(path, found)
    given = {case.patient or case.name for case in found.cases if case.split}
    if "split" in columns and (blank := {case.patient or case.name for case in listed.values()} - given):
        found.notes.append(f"{path.name} gives no split for {len(blank)} patients, so they count as training patients.")


def _line_error(path: Path, line: int, message: str) -> FileError:
    return FileError(path, f"line {line}: {message}")


def _holds_other_splits(name: str, rows: Sequence[tuple[Row, Case | None]]) -> bool:
    """A column that only repeats the folders' splits loses none."""
    cells = [row[name] for row, case in rows if not (case and case.split and case.split == parse_split(row[name]))]
    return bool(cells) and looks_like_splits(name, cells)


def _check_columns(path: Path, columns: set[str], rows: Sequence[tuple[Row, Case | None]]) -> None:
    """A `split` or `patient` under another name would train on the test patients."""
    missing = [column for column in _COLUMNS if column not in columns]
    for name in sorted(columns - set(_COLUMNS)):
        if "split" in missing and _holds_other_splits(name, rows):
            raise FileError(
                path,
                f"has a column {name} that seems to hold splits, but none named split. "
                "Rename it to that, or add that column, with train, val or test in its cells.",
            )
        close = get_close_matches(name, missing, 1, 0.78)
        if "patient" in missing and _LIKE_PATIENT.fullmatch(name):
            close = ["patient"]
        if close:
            raise FileError(
                path, f"has a column {name}, but none named {close[0]}. Rename it to that, or to less like it."
            )


def _describe(case: Case, row: Row, error: Callable[[str], FileError]) -> Case:
    patient = row.get("patient") or case.patient
    if not patient and "patient" in row:
        raise error(f"case {case.name} has no patient. Fill in every line, as merged cells are not saved in a CSV.")
    if re.fullmatch(r"[0-9][.,][0-9]+E\+[0-9]+", patient):
        raise error(f"a spreadsheet rounded the patient to {patient}. Format the column as text, and enter it again.")
    split = parse_split(row.get("split", ""))
    if split is None and row.get("split"):
        raise error(f"the split {row['split']!r} is unknown. Write train, val or test.")
    columns = {name: cell for name, cell in row.items() if cell and name not in _COLUMNS}
    spacing = _spacing(row, error) or case.spacing
    return replace(
        case, patient=patient, split=split or case.split, spacing=spacing, columns={**case.columns, **columns}
    )


def _spacing(row: Row, error: Callable[[str], FileError]) -> tuple[float, float] | None:
    cells = [row.get(name, "").lower().removesuffix("mm").strip() for name in _SPACING]
    if all(cell in ("", "-", "na", "n/a", "#n/a", "nan", "null", "none") for cell in cells):
        return None
    y, x = map(parse_number, cells)
    low, high = _SPACING_RANGE_MM
    if y is None or x is None or not (low <= y <= high and low <= x <= high):
        raise error(
            f"spacing_x_mm is {cells[1]!r} and spacing_y_mm is {cells[0]!r}. "
            f"Give both as millimetres a pixel, above 0 and up to {high}, or leave both empty."
        )
    return y, x


def _twice(first: Case, second: Case) -> str:
    how = f"in two splits, {first.split} and {second.split}" if first.split != second.split else "twice, differently"
    return f"case {first.name} of patient {first.patient or first.name} is listed {how}. Keep one line."


def _loose(name: str) -> str:
    """A name without what typing and spreadsheets change: case, and a number's leading zeros or trailing `.0`."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return number[1] if (number := re.fullmatch(r"0*([0-9]+)(\.0)?", name)) else name


def _case_finder(root: Path, cases: Sequence[Case]) -> Callable[[str], Case | None]:
    """Find a case by its name, or by its file's name or path where that is unambiguous."""
    exact = {case.name: case for case in cases}
    loose: defaultdict[str, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        for key in (case.name, case.name.rpartition("/")[2], stem(case.source.image.relative_to(root).as_posix())):
            loose[_loose(key)][case.name] = case

    def find(typed: str) -> Case | None:
        if typed in exact:
            return exact[typed]
        parts = stem(typed).replace("\\", "/").split("/")
        for start in range(len(parts)):
            if len(matches := loose.get(_loose("/".join(parts[start:])), {})) == 1:
                return next(iter(matches.values()))
        return None

    return find


def _check_spellings(path: Path, found: Found) -> None:
    """`007` and `7` may be one patient or two, and a wrong guess would put one patient in two splits."""
    first: dict[str, str] = {}
    for patient in dict.fromkeys(case.patient for case in found.cases):
        if (other := first.setdefault(_loose(patient), patient)) != patient:
            found.complain(path, f"has the patients {other!r} and {patient!r}. Spell one patient in one way.")
