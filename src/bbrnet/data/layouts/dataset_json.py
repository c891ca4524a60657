"""What nnU-Net and the Medical Decathlon share: `dataset.json`, `imagesTr/` and `labelsTr/`."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from bbrnet.data.case import Case, Found
from bbrnet.data.folders import child
from bbrnet.data.frames import Split
from bbrnet.data.layouts.pairing import named_images, pair
from bbrnet.data.layouts.segments import DicomIndex
from bbrnet.data.problems import FileError, read_text
from bbrnet.data.readers import file_kind
from bbrnet.data.splits import parse_split


def read_json(path: Path) -> Any:
    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if twice := [key for key, value in pairs if result[key] is not value and result[key] != value]:
            raise FileError(path, f"has the key {twice[0]} twice. Keep one.")
        return result

    try:
        return json.loads(read_text(path), object_pairs_hook=table)
    except (ValueError, RecursionError) as error:
        hint = "JSON needs straight double quotes, and has no comments and no comma after a last item."
        raise FileError(path, f"is not valid JSON: {error}. {hint}") from error


def read_description(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    """`dataset.json` with its keys in lower case, if the folder has one of these layouts."""
    if not child(folder, "imagesTr", "labelsTr"):
        return None
    path = child(folder, "dataset.json") or folder / "dataset.json"
    typed = read_json(path)
    description = {key.strip().lower(): value for key, value in typed.items()} if isinstance(typed, dict) else {}
    if not isinstance(description.get("labels"), dict) or not description["labels"]:
        raise FileError(path, 'has no table of labels. Add such as "labels": {"background": 0, "liver": 1}.')
    return path, description


def add_volumes(found: Found, folder: Path, description: dict[str, Any]) -> None:
    """Add the training cases, and the test cases if they have labels."""
    for ending in ("Tr", "Ts"):
        images, labels = (child(folder, part + ending) for part in ("images", "labels"))
        if ending == "Tr" and not (images and labels):
            raise FileError(folder / ("labelsTr" if images else "imagesTr"), "is missing. Copy it here.")
        if images and labels and ((masks := named_images(labels)) or ending == "Tr"):
            before = len(found.cases)
            pair(found, _first_channels(named_images(images), set(masks.values())), masks, DicomIndex((), found))
            found.cases[before:] = [
                replace(
                    case,
                    source=replace(case.source, stack="volumes", first_channel=True, thin_structures=_is_3d(case)),
                    split="test" if ending == "Ts" else None,
                )
                for case in found.cases[before:]
            ]
    _rename_repeats(found)
    if unread := child(folder, "imagesVa", "imagesVal"):
        found.notes.append(
            f"Nothing is read from {unread.name}/. Move its cases to imagesTr/, with a split in cases.csv."
        )
    channels = description.get("channel_names") or description.get("modality")
    if isinstance(channels, dict) and len(channels) > 1:
        found.notes.append(f"Of the {len(channels)} channels, only the first is used, or a colour picture's grey.")
    expected, present = description.get("numtraining"), sum(case.split is None for case in found.cases)
    if isinstance(expected, int) and expected > present:
        found.notes.append(f"dataset.json counts {expected} training cases, but {present} are here with their labels.")
    listed = _held_out(description)
    found.cases = [replace(case, split=case.split or listed.get(_place(case.source.image))) for case in found.cases]


def _held_out(description: dict[str, Any]) -> dict[str, Split]:
    """The images that `dataset.json` lists for validation or testing, as MONAI's data lists do."""
    return {
        _place(channel): split
        for key, items in description.items()
        if isinstance(items, list) and (split := parse_split(key)) and split != "train"
        for image in (item.get("image") if isinstance(item, dict) else item for item in items)
        for channel in (image if isinstance(image, list) else [image])
    }


def _place(image: object) -> str:
    """A path from `imagesTr/` on, as a list is often written on another machine."""
    return str(image).replace("\\", "/").lower().rpartition("imagestr/")[2]


def _is_3d(case: Case) -> bool:
    """Such sets often draw one structure inside another, such as a tumour in its oedema."""
    return file_kind(case.source.image) != "picture"


def _first_channels(images: dict[Path, str], labelled: set[str]) -> dict[Path, str]:
    """`x_0000` is the first channel of `x`, unless a label has that whole name."""
    matches = {path: None if name in labelled else re.fullmatch(r"(.+)_(\d{4})", name) for path, name in images.items()}
    cases = {match[1] for match in matches.values() if match and match[2] == "0000"}
    return {
        path: match[1] if match and match[1] in cases else images[path]
        for path, match in matches.items()
        if not (match and match[1] in cases and match[2] != "0000")
    }


def _rename_repeats(found: Found) -> None:
    """Test cases may be numbered from the start again."""
    counts = Counter(case.name for case in found.cases)
    found.cases = [replace(c, name=f"imagesTs/{c.name}") if c.split and counts[c.name] > 1 else c for c in found.cases]
