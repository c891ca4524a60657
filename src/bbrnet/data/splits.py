"""Splits by patient."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bbrnet.data.case import Case
from bbrnet.data.frames import Split
from bbrnet.data.problems import Problem

HELD_OUT_FIRST: tuple[Split, ...] = ("test", "val", "train")
_VALIDATION_SHARE = 0.2
_SPELLINGS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "ts"), "test"),
}


def parse_split(text: str) -> Split | None:
    return _SPELLINGS.get(text.strip().lower())


def split_by_folders(names: Iterable[str]) -> Split | None:
    """The split that a path's folders name. In `train/val/`, the one that is more held out counts."""
    named = set(map(parse_split, names))
    return next((split for split in HELD_OUT_FIRST if split in named), None)


def held_out_by_folder(root: Path, folder: Path) -> Split | None:
    """`val` or `test`, if `folder` lies in one of that name within the site."""
    split = split_by_folders(folder.relative_to(root).parts)
    return None if split == "train" else split


def given_splits(cases: Sequence[Case]) -> dict[str, Split]:
    return {case.patient: case.split for case in reversed(cases) if case.split}


def split_conflicts(cases: Sequence[Case]) -> list[Problem]:
    """Patients whom the site puts in two splits."""
    first = given_splits(cases)
    return [
        Problem(
            str(case.source.image),
            f"patient {case.patient} is in two splits, {first[case.patient]} and {case.split}. "
            "Put all of a patient's cases in one.",
        )
        for case in cases
        if case.split and case.split != first[case.patient]
    ]


def assign_splits(cases: Sequence[Case], remembered: Mapping[str, Split]) -> dict[str, Split]:
    """Each patient's split: as remembered, else as the site gives it, else chosen by a hash of the name."""
    given = given_splits(cases)
    splits = {case.patient: remembered.get(case.patient) or given.get(case.patient, "train") for case in cases}
    if any(split == "val" == splits[patient] for patient, split in given.items()):
        return splits
    counts = {split: list(splits.values()).count(split) for split in ("train", "val")}
    wanted = max(1, round(_VALIDATION_SHARE * (counts["train"] + counts["val"])))
    free = [patient for patient, split in splits.items() if split == "train" and patient not in remembered]
    free.sort(key=lambda patient: hashlib.sha256(patient.encode(errors="replace")).digest())
    for patient in free[: max(0, min(wanted - counts["val"], counts["train"] - 1))]:
        splits[patient] = "val"
    return splits
