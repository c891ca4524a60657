"""Python files that a study lists, which register methods or networks."""

import hashlib
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path

from bbrnet.errors import InputError
from bbrnet.methods.table import METHODS
from bbrnet.model.plugins import load_plugins as load_installed
from bbrnet.networks.table import NETWORKS


def load_plugins(paths: Iterable[Path]) -> dict[str, str]:
    """Run each file. Returns, for each name that one of them registered, a hash of that file."""
    load_installed()
    origins: dict[str, str] = {}
    tables: list[Mapping[str, object]] = [METHODS, NETWORKS]
    for path in paths:
        before = [dict(table) for table in tables]
        try:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            runpy.run_path(str(path))
        except Exception as error:
            raise InputError(f"{path}: the plug-in failed to load: {type(error).__name__}: {error}") from error
        for old, new in zip(before, tables, strict=True):
            origins |= {name: digest for name, entry in new.items() if old.get(name) is not entry}
    return origins
