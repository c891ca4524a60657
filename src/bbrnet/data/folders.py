"""Finding things in a folder whatever the case of their names."""

from pathlib import Path

from bbrnet.data.problems import FileError, reading
from bbrnet.data.readers import is_litter


def children(folder: Path) -> list[Path]:
    with reading(folder):
        if folder.is_file():
            raise FileError(folder, "is a file. Give the folder that holds the images and masks.")
        return sorted(path for path in folder.iterdir() if not is_litter(path.name))


def child(folder: Path, *names: str) -> Path | None:
    """The first of these names that the folder holds."""
    present = {path.name.lower(): path for path in children(folder)}
    return next((present[name.lower()] for name in names if name.lower() in present), None)
