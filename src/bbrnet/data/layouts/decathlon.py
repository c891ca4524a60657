"""The Medical Segmentation Decathlon, whose `dataset.json` maps values to names. So did nnU-Net v1."""

from pathlib import Path

from bbrnet.data.case import Found
from bbrnet.data.layouts.dataset_json import add_volumes, read_description
from bbrnet.data.legend import parse_values
from bbrnet.data.site_file import read_labels


def find(folder: Path) -> Found | None:
    if (described := read_description(folder)) is None:
        return None
    path, description = described
    if not all(parse_values(key) and isinstance(name, str) for key, name in description["labels"].items()):
        return None
    labels = {value: name for value, name in description["labels"].items() if parse_values(value) != [0]}
    found = Found("Medical Decathlon")
    found.legend = read_labels(path, labels) or found.legend
    add_volumes(found, folder, description)
    return found
