"""Splits that a site gives in a form that is not read. Passed over, they would put test patients into training."""

import re
from collections.abc import Iterable
from pathlib import Path

from bbrnet.data.case import Found, some
from bbrnet.data.folders import child, children
from bbrnet.data.legend import canonical
from bbrnet.data.readers import find_files, stem

_HELD_OUT = r"(test(ing)?|val(idation)?|h[oe]ld_?out)(_?(set|data|dataset))?"
_EXAMS = r"(stress|exercise|treadmill|bubble|tilt|lab)_test|test_retest"
_ANY_SPLIT = rf"({_HELD_OUT}|train(ing)?(_?(set|data|dataset))?)"
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_LISTS = (*_TABLES, ".txt", ".json")


def looks_held_out(name: str) -> bool:
    """True for `test_set`, `External Test` and `val2`, but not for `testis`, `stress_test` or `train_val`."""
    name = re.sub(f"(?<![a-z])({_EXAMS})(?!_?set)", "", canonical(name))
    return _has_word(f"{_HELD_OUT}|valid(_?set)?", name) and not _has_word("train(ing)?", name)


def looks_like_splits(column: str, cells: Iterable[str]) -> bool:
    """Whether a column's name, such as `is_test`, or one of its cells, such as `Training`, tells of a split."""
    named = _has_word("split", column) or re.fullmatch(f"(is_?)?{_ANY_SPLIT}", column)
    return bool(named) or any(re.fullmatch(_ANY_SPLIT, canonical(cell)) for cell in set(cells))


def check_folders(root: Path, found: Found) -> None:
    """Refuse a folder that looks held out, unless something else gives its patients their split."""
    given = {case.patient or case.name for case in found.cases if case.split}
    places = {case.source.image.parent for case in found.cases if (case.patient or case.name) not in given}
    for folder in folders_between(root, places):
        if looks_held_out(folder.name):
            found.complain(
                folder,
                "is named as if held out, but sets no split, so its patients would be trained on. "
                "Rename it train, val or test, or give its cases a split in cases.csv.",
            )


def check_lists(root: Path, table: Path | None, found: Found) -> None:
    """At a site with no splits, refuse a list that is named for them, and mention any other table that is not read."""
    if any(case.split for case in found.cases):
        return
    files = children(root)
    if (folder := child(root, "splits", "split", "lists", "ImageSets")) and folder.is_dir():
        files += find_files(folder)
    # `test_1.json` beside `test_1.png` describes that image.
    images = {stem(case.source.image) for case in found.cases}
    lists = [path for path in files if path.suffix.lower() in _LISTS and path != table and path.stem not in images]
    for path in lists:
        if looks_held_out(path.stem) or _has_word("splits?", path.stem):
            found.complain(
                path,
                "is not read, so held-out patients would be trained on. Give cases.csv the columns case and split, "
                "or rename this file if it lists no split.",
            )
    if not table and (others := [path.name for path in lists if path.suffix.lower() in _TABLES]):
        found.notes.append(f"Nothing is read from {some(others)}. Patients and splits go in cases.csv.")


def folders_between(root: Path, places: Iterable[Path]) -> list[Path]:
    """These folders and those above them, below `root`."""
    return sorted({folder for place in places for folder in (place, *place.parents) if root in folder.parents})


def _has_word(pattern: str, name: str) -> bool:
    return bool(re.search(f"(?<![a-z])({pattern})(?![a-z])", canonical(name)))
