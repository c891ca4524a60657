"""Outside code that registers networks and methods. Only the user names it, never a model folder."""

import functools
import importlib.util
import sys
from pathlib import Path

from bbrnet.errors import InputError


@functools.cache
def load_plugins() -> None:
    """Import the installed entry points of the group `bbrnet.plugins`, once."""
    from importlib.metadata import entry_points

    for entry in entry_points(group="bbrnet.plugins"):
        entry.load()


def run_plugin(path: Path) -> None:
    spec = importlib.util.spec_from_file_location(f"bbrnet_plugin_{path.stem}", path)
    if not path.is_file() or spec is None:
        raise InputError(f"{path} is not a Python file. Give the .py file that registers your network or method.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Not through the loader, whose cached bytecode can outlive an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"{path}: the plug-in failed to load: {type(error).__name__}: {error}") from error
