"""Python files that a study lists, which register methods or networks."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from bbrnet.methods.table import METHODS
from bbrnet.model.plugins import load_plugins, run_plugin
from bbrnet.networks.table import NETWORKS


def register_plugins(paths: Iterable[Path]) -> dict[str, str]:
    """Run each file. Returns, for each name that one of them registered, a hash of that file and those before it."""
    load_plugins()
    origins: dict[str, str] = {}
    tables: list[Mapping[str, object]] = [METHODS, NETWORKS]
    code = hashlib.sha256()  # A file may take its parts from an earlier one.
    for path in paths:
        before = [dict(table) for table in tables]
        run_plugin(path)
        code.update(path.read_bytes())
        for old, new in zip(before, tables, strict=True):
            origins |= {name: code.hexdigest() for name, entry in new.items() if old.get(name) is not entry}
    return origins
