"""`site.toml`: a site's name, its labels, and what its files cannot tell."""

import tomllib
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from bbrnet.data.case import Stack
from bbrnet.data.folders import child
from bbrnet.data.legend import Legend, parse_values
from bbrnet.data.problems import FileError, read_text

_KEYS = ("name", "labels", "stacks", "thin_structures")
_EXAMPLE = "Write a line [labels], then one line a structure, such as left_ventricle = 1."


@dataclass(frozen=True)
class SiteFile:
    name: str | None = None
    legend: Legend | None = None
    stacks: Stack | None = None
    thin_structures: bool = False
    unused: list[str] = field(default_factory=list)


def read_site_file(folder: Path) -> SiteFile:
    # Notepad adds .txt, and Explorer hides it.
    if (path := child(folder, "site.toml", "site.toml.txt")) is None:
        return SiteFile()
    try:
        table = {key.strip().lower(): value for key, value in tomllib.loads(read_text(path)).items()}
    except (ValueError, RecursionError) as error:
        hint = "Names with spaces, and colours, need straight double quotes."
        raise FileError(path, f"is not valid TOML: {error}. {_EXAMPLE} {hint}") from error
    unused = [key for key in table if key not in _KEYS]
    for key in unused:
        if close := get_close_matches(key, _KEYS, 1, 0.7):
            raise FileError(path, f"has the unknown key {key}. Did you mean {close[0]}?")
        if "labels" not in table and (isinstance(table[key], dict) or parse_values(table[key])):
            raise FileError(path, f"has {key}, but no [labels]. {_EXAMPLE}")
    name, stacks = table.get("name", ""), table.get("stacks")
    if not isinstance(name, str):
        raise FileError(path, f'has name = {name!r}. Put the name in quotes: name = "{name}".')
    if stacks not in (None, "clips", "volumes"):
        raise FileError(path, f'has stacks = {stacks!r}. Write "clips" or "volumes".')
    if not isinstance(thin := table.get("thin_structures", False), bool):
        raise FileError(path, f"has thin_structures = {thin!r}. Write true or false, with no quotes.")
    return SiteFile(" ".join(name.split()) or None, read_labels(path, table.get("labels", {})), stacks, thin, unused)


def read_labels(path: Path, labels: Any) -> Legend | None:
    """A table of names and values, written either way round."""
    if not isinstance(labels, dict):
        raise FileError(path, "has labels that are not a table of names and values. Give each structure its value.")
    entries = [
        (value, key) if isinstance(value, str) and parse_values(key) and not parse_values(value) else (key, value)
        for key, value in labels.items()
    ]
    try:
        return Legend.declare(entries) if entries else None
    except ValueError as error:
        hint = " Keys such as name and stacks go above [labels]." if labels.keys() & set(_KEYS) else ""
        raise FileError(path, f"in its labels, {error}.{hint}") from error
