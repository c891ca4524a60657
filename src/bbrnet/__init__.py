"""Continual medical image segmentation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bbrnet.data.site import Site
    from bbrnet.errors import InputError
    from bbrnet.model.model import Model
    from bbrnet.progress import show_progress

__all__ = ["InputError", "Model", "Site", "show_progress"]

# Loaded on first use, so that commands which need no torch start at once.
_HOMES = {"InputError": "errors", "Model": "model.model", "Site": "data.site", "show_progress": "progress"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bbrnet' has no attribute {name!r}")
    return getattr(import_module(f"bbrnet.{_HOMES[name]}"), name)
