"""Paths as they are typed in Python, where no shell expands them."""

import os
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """A leading `~` is the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on ~name)
