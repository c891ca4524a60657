"""CardiacNet. The NIfTI reader knows its files by their place, and turns them upright."""

import re
from pathlib import Path

from bbrnet.data.case import Case, Found, Source
from bbrnet.data.folders import children, folders_named
from bbrnet.data.legend import Legend
from bbrnet.data.readers import find_images, stem
from bbrnet.data.splits import held_out_by_folder

_LEGEND = Legend({1: "left_ventricle", 2: "left_atrium", 3: "right_atrium", 4: "right_ventricle"})
_ENTRY = re.compile(r"(.+)_(image|label)\.nii(\.gz)?", re.I)
_ASSUMED = (
    "CardiacNet does not say which value is which chamber. Assumed, unless you name them: 1 left_ventricle, "
    "2 left_atrium, 3 right_atrium, 4 right_ventricle. Check with `bbrnet inspect --sheet FILE.png`, and correct with "
    "--label NAME=VALUE."
)


def find(folder: Path) -> Found | None:
    groups = {path: files for path in folders_named(folder, r"(non-)?(pah|asd)", 4) if (files := _files(path))}
    if not groups:
        return None
    found = Found("CardiacNet", _LEGEND, notes=[_ASSUMED])
    seen: dict[str, Path] = {}
    for group, files in groups.items():
        split = held_out_by_folder(folder, group)
        for number in dict.fromkeys(number for number, _ in files):
            images, labels = files.get((number, "image"), []), files.get((number, "label"), [])
            if len(images) != 1:
                found.complain(
                    group / f"{number}_image.nii", f"must be one NIfTI file, not {len(images)}. Copy it again."
                )
            elif (first := seen.setdefault(name := f"{group.name}_{number}", group)) != group:
                found.complain(images[0], f"is the case {name}, which is also in {first}. Keep one, or renumber it.")
            elif not labels:
                found.leave_out(group / f"{number}_label.nii", "is missing.")
            else:
                source = Source(images[0], (labels[0],), stack="clips", known_faults=True)
                patient = _patient(images[0]) if images[0].parent != group else ""
                columns = {"view": "4CH", "group": group.name}
                found.cases.append(Case(name, source, patient, split, columns=columns))
    return found


def _files(group: Path) -> dict[tuple[str, str], list[Path]]:
    """In the Kaggle download, `001_image.nii` is a folder that holds the file."""
    entries = ((path, _ENTRY.fullmatch(path.name)) for path in children(group))
    return {(m[1], m[2].lower()): find_images(path) if path.is_dir() else [path] for path, m in entries if m}


def _patient(image: Path) -> str:
    """`patient-2` for `patient-2-4_image.nii`, whose 4 is the view. A bare number is no name: it restarts."""
    name = stem(image).lower().removesuffix("_image")
    return "" if name.isdigit() else re.sub(r"^([a-z]+-\d+)-.*", r"\1", name)
