"""Recognise a folder's layout. Each layout is a function that returns None for a folder that is not its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from bbrnet.data.case import Found
from bbrnet.data.case_table import apply_case_table
from bbrnet.data.folders import child
from bbrnet.data.layouts import paired
from bbrnet.data.problems import FileError, collect
from bbrnet.data.site_file import SiteFile

LAYOUTS: list[Callable[[Path], Found | None]] = [paired.find]


def find_cases(folder: Path, declared: SiteFile, folders: Sequence[str] = ()) -> Found:
    """A folder's cases, with what its site.toml and cases.csv say of them."""
    found = next(filter(None, (find(folder) for find in LAYOUTS)), None)
    if found is None:
        raise FileError(folder, "is not a site. Give a folder that holds images/ and masks/.")
    found.legend = declared.legend or found.legend
    if table := child(folder, "cases.csv"):
        with collect(found.problems):
            apply_case_table(table, found)
    return found
