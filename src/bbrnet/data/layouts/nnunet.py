"""nnU-Net v2, whose `dataset.json` maps names to values."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from bbrnet.data.case import Found, some
from bbrnet.data.folders import child
from bbrnet.data.layouts.dataset_json import add_volumes, read_description, read_json
from bbrnet.data.legend import parse_values
from bbrnet.data.problems import FileError, collect
from bbrnet.data.site_file import read_labels


def find(folder: Path) -> Found | None:
    if (described := read_description(folder)) is None:
        return None
    path, description = described
    found = Found("nnU-Net")
    found.legend = read_labels(path, _without_overlap(description["labels"], found)) or found.legend
    add_volumes(found, folder, description)
    preprocessed = (
        raw.parent.parent / "nnUNet_preprocessed" / raw.name / "splits_final.json" for raw in (folder, folder.resolve())
    )
    if folds := child(folder, "splits_final.json") or next(filter(Path.is_file, preprocessed), None):
        with collect(found.problems):
            _apply_first_fold(folds, found)
    return found


def _without_overlap(labels: dict[str, Any], found: Found) -> dict[str, Any]:
    """A pixel has one structure here, so a value that lies in several regions goes to the smallest."""
    regions = {name: set(parsed) for name, given in labels.items() if (parsed := parse_values(given))}
    result, trimmed = dict(labels), []
    for name, values in regions.items():
        if (own := values.difference(*(other for other in regions.values() if len(other) < len(values)))) != values:
            trimmed.append(name)
            result[name] = sorted(own)
    if trimmed:
        found.notes.append(f"Regions overlap, so {some(trimmed)} stands only for what no smaller region holds.")
    return {name: given for name, given in result.items() if given != []}


def _apply_first_fold(path: Path, found: Found) -> None:
    folds = read_json(path)
    fold = folds[0] if isinstance(folds, list) and folds else folds
    if not (isinstance(fold, dict) and all(isinstance(fold.get(key), list) for key in ("train", "val"))):
        raise FileError(path, 'is not a list of folds, each with the lists "train" and "val". Correct or remove it.')
    train, val = ({str(name) for name in fold[key]} for key in ("train", "val"))
    if both := sorted(train & val):
        raise FileError(path, f"puts {some(both)} in two splits, train and val. Keep each in one.")
    for role, names in (("validation", val), ("training", train)):
        if names and names.isdisjoint(case.name for case in found.cases):
            raise FileError(path, f"names {role} cases that are not here, such as {min(names)}. Correct or remove it.")
    found.cases = [replace(case, split="val") if case.name in val else case for case in found.cases]
    found.notes.append(f"Validation cases are those of the first fold in {path.name}.")
    # nnU-Net does not train on them either, and people hold test cases out in this way.
    if train and (unlisted := {case.name for case in found.cases if not case.split} - train):
        found.cases = [replace(case, split="test") if case.name in unlisted else case for case in found.cases]
        found.notes.append(f"That fold does not list {some(sorted(unlisted))}, so they are test cases, not trained on.")
