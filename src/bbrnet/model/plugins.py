"""Outside code that registers networks and methods. Only the user names it, never a model folder."""

import functools
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from bbrnet.errors import InputError


def load_plugins(paths: Iterable[Path] = ()) -> None:
    """Import these Python files, and the installed entry points of the group `bbrnet.plugins`, once each."""
    _load_installed()
    for path in paths:
        _load_file(Path(path).resolve())


@functools.cache
def _load_installed() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group="bbrnet.plugins"):
        entry.load()


@functools.cache
def _load_file(path: Path) -> None:
    spec = importlib.util.spec_from_file_location(f"bbrnet_plugin_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} is not a Python file. Give the .py file that registers your network or method.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
