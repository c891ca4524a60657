"""Recognise a folder's layout. Each layout is a function that returns None for a folder that is not its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bbrnet.data.case import Found, some
from bbrnet.data.case_table import apply_case_table
from bbrnet.data.folders import child, subfolders
from bbrnet.data.layouts import beside, camus, cardiacnet, decathlon, echonet, nnunet, paired
from bbrnet.data.layouts.segments import number_segments
from bbrnet.data.lost_splits import check_folders, check_lists, folders_between
from bbrnet.data.problems import FileError, collect
from bbrnet.data.site_file import SiteFile

LAYOUTS: list[Callable[[Path], Found | None]] = [
    paired.find,
    decathlon.find,
    nnunet.find,
    echonet.find,
    camus.find,
    cardiacnet.find,
    beside.find,
]


def find_cases(folder: Path, declared: SiteFile, folders: Sequence[str] = ()) -> Found:
    """A folder's cases, with what its site.toml and cases.csv say of them."""
    found = _recognise(folder)
    found.legend = declared.legend or found.legend
    number_segments(found)
    if declared.unused:
        found.notes.append(f"site.toml's {some(declared.unused)} is not used.")
    if declared.stacks:
        _set_for_all(found, stack=declared.stacks)
    if declared.thin_structures:
        _set_for_all(found, thin_structures=True)
    with collect(found.problems):
        if table := child(folder, "cases.csv", "cases.csv.csv", "cases.csv.txt", "cases.tsv"):
            apply_case_table(table, found)
        elif workbook := child(folder, "cases.xlsx", "cases.xls", "cases.ods", "cases.numbers"):
            found.complain(workbook, "is a workbook, which is not read. Save it as cases.csv (CSV UTF-8).")
        else:
            for stray in _tables_below(folder, found):
                found.complain(stray, f"is not read in a subfolder. List every case in {folder / 'cases.csv'}.")
        check_lists(folder, table, found)
    if folders:
        _keep_folders(folder, found, folders)
    check_folders(folder, found)
    if not found.cases and not any(problem.fatal for problem in found.problems):
        found.complain(folder, "holds no image with a mask. Check that it was copied whole.")
    return found


def _tables_below(root: Path, found: Found) -> list[Path]:
    """Any cases.csv between the site's folder and its images. Its patients and splits would be lost."""
    between = folders_between(root, {case.source.image.parent for case in found.cases})
    return [table for folder in between if (table := folder / "cases.csv").is_file()]


def _set_for_all(found: Found, **fields: Any) -> None:
    found.cases = [replace(case, source=replace(case.source, **fields)) for case in found.cases]


def _recognise(folder: Path) -> Found:
    if not child(folder, "site.toml") and (sites := [sub.name for sub in subfolders(folder) if _is_site(sub)]):
        raise FileError(folder, f"holds sites ({some(sites)}), but is not one. Give one of them.")
    for find in LAYOUTS:
        if found := find(folder):
            return found
    if folder.name.lower() in ("images", "masks", "imagestr", "labelstr", "videos"):
        raise FileError(folder, f"is only a part of a site. Give the folder above it, {folder.parent}.")
    raise FileError(
        folder,
        "holds no images with masks. Give a folder with images/ and masks/, at the top or in each of train/, "
        "val/ and test/; or with masks such as x_mask.png beside x.png; or of CAMUS, CardiacNet, EchoNet-Dynamic, "
        "nnU-Net or the Medical Decathlon.",
    )


def _is_site(folder: Path) -> bool:
    try:
        return (folder / "site.toml").is_file()
    except OSError:
        return False


def _keep_folders(root: Path, found: Found, folders: Sequence[str]) -> None:
    def below(file: Path) -> set[str]:
        return {part.casefold() for part in file.parts[len(root.parts) - 1 : -1]}

    wanted = {name.casefold() for name in folders}
    present = {name for case in found.cases for name in below(case.source.image)}
    if missing := sorted(wanted - present):
        raise FileError(root, f"has no cases in a folder named {some(missing)}. Correct the folder's name.")
    found.cases = [case for case in found.cases if below(case.source.image) & wanted]
    found.problems = [p for p in found.problems if below(file := Path(p.file)) & wanted or file.parent == root]
