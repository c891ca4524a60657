"""CAMUS: the current release in NIfTI, and the first in MetaImage."""

import re
from pathlib import Path

from bbrnet.data.case import Case, Found, Source, some
from bbrnet.data.folders import child, folders_named
from bbrnet.data.frames import Split
from bbrnet.data.legend import Legend, canonical
from bbrnet.data.problems import collect, read_text
from bbrnet.data.readers import file_kind, find_images, stem
from bbrnet.data.splits import held_out_by_folder

_LEGEND = Legend({1: "left_ventricle", 2: "myocardium", 3: "left_atrium"})
_FILE = re.compile(r"patient\d+_([24]CH)_(ED|ES|half_sequence)(_gt)?", re.I)
_LISTS: dict[str, Split] = {"training": "train", "validation": "val", "testing": "test"}
_COLUMNS = {"image_quality": "image_quality", "sex": "sex", "age": "age", "ef": "ef", "lvef": "ef"}

_Files = dict[tuple[str, str, bool], Path]
"""By view, phase, and whether it is the mask."""


def find(folder: Path) -> Found | None:
    patients = {path: files for path in folders_named(folder, r"patient\d+", 3) if (files := _files(path))}
    if not patients:
        return None
    found = Found("CAMUS", _LEGEND)
    testing = [path for path in patients if path.parent.name.lower() == "testing"]
    if testing and not any(is_mask for path in testing for _, _, is_mask in patients[path]):
        found.notes.append("testing/ has no masks, so it is left out.")
        patients = {path: files for path, files in patients.items() if path not in testing}
    splits = _listed_splits(next(iter(patients), folder).parent, found)
    seen: dict[str, Path] = {}
    for path, files in patients.items():
        # The first release numbers its test patients from 1 again.
        patient = f"testing_{path.name}" if path in testing else path.name
        if seen.setdefault(patient, path) != path:
            found.complain(path, f"is also at {seen[patient]}. Give the folder of one release.")
            continue
        split = "test" if path in testing else held_out_by_folder(folder, path) or splits.get(patient.lower())
        with collect(found.problems):
            _add_patient(found, path, patient, split, files)
    if splits and (unlisted := sorted({case.patient for case in found.cases if not case.split})):
        found.notes.append(f"database_split/ does not list {some(unlisted)}, so they count as training patients.")
    return found


def _files(folder: Path) -> _Files:
    matches = ((path, _FILE.fullmatch(stem(path))) for path in find_images(folder) if file_kind(path) != "picture")
    return {(match[1].upper(), match[2].upper(), bool(match[3])): path for path, match in matches if match}


def _add_patient(found: Found, folder: Path, patient: str, split: Split | None, files: _Files) -> None:
    for (view, phase, is_mask), path in files.items():
        if (view, phase, not is_mask) not in files:
            missing = "image" if is_mask else f"mask, {stem(path)}_gt"
            found.complain(path, f"has no {missing}. Download this patient again.")
        elif not is_mask:
            masks, columns = (files[view, phase, True],), {"view": view, **_info(folder, view)}
            if phase in ("ED", "ES"):
                source, columns = Source(path, masks), columns | {"phase": phase}
            else:
                # Its ends are the ED and ES frames again, and the masks between them are interpolated.
                stills = (view, "ED", False) in files and (view, "ES", False) in files
                source = Source(path, masks, stack="clips", skip_ends=stills, scored="none" if stills else "ends")
            name = f"{patient}_{view}_{phase.replace('HALF_SEQUENCE', 'half_sequence')}"
            found.cases.append(Case(name, source, patient, split, columns=columns))


def _info(folder: Path, view: str) -> dict[str, str]:
    if not (path := folder / f"Info_{view}.cfg").is_file():
        return {}
    lines = (line.partition(":") for line in read_text(path).splitlines())
    return {_COLUMNS[canonical(key)]: value.strip() for key, _, value in lines if canonical(key) in _COLUMNS}


def _listed_splits(database: Path, found: Found) -> dict[str, Split]:
    bases = (database.parent, database, database.resolve().parent)
    lists = next((here for base in bases if (here := base / "database_split").is_dir()), None)
    splits: dict[str, Split] = {}
    for name, split in _LISTS.items():
        if lists and (path := child(lists, f"subgroup_{name}.txt")):
            for patient in re.findall(r"patient\d+", read_text(path).lower()):
                if splits.setdefault(patient, split) != split:
                    found.complain(path, f"puts {patient} in two splits, {splits[patient]} and {split}. Keep one.")
    return splits
