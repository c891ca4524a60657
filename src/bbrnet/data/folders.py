"""Finding things in a folder whatever the case of their names."""

import re
from pathlib import Path

from bbrnet.data.problems import FileError, reading
from bbrnet.data.readers import is_litter
from bbrnet.data.splits import parse_split


def children(folder: Path) -> list[Path]:
    with reading(folder):
        if not folder.exists():
            raise FileError(folder, "does not exist. Correct the path.")
        if folder.is_file():
            raise FileError(folder, "is a file. Give the folder that holds the images and masks.")
        return sorted(path for path in folder.iterdir() if not is_litter(path.name))


def child(folder: Path, *names: str) -> Path | None:
    """The first of these names that the folder holds."""
    present = {path.name.lower(): path for path in children(folder)}
    return next((present[name.lower()] for name in names if name.lower() in present), None)


def subfolders(folder: Path) -> list[Path]:
    return [path for path in children(folder) if path.is_dir()]


def folders_named(folder: Path, pattern: str, depth: int) -> list[Path]:
    """The folder itself, or those up to `depth` below it, whose whole name matches."""
    below = [path for sub in (subfolders(folder) if depth else []) for path in folders_named(sub, pattern, depth - 1)]
    return below or ([folder] if re.fullmatch(pattern, folder.name, re.IGNORECASE) else [])


def unwrapped(folder: Path) -> Path:
    """Unpacking an archive often puts its folder inside another."""
    for _ in range(3):
        entries = children(folder)
        if len(entries) != 1 or not entries[0].is_dir() or entries[0].suffix.lower() == ".nii":
            break
        if parse_split(entries[0].name) in ("val", "test") and not child(entries[0], "site.toml", "cases.csv"):
            break  # Its name is all that keeps its patients out of training.
        folder = entries[0]
    return folder


def stamp(path: Path) -> tuple[int, ...]:
    """The change time also catches a file that was replaced by one of the same size and date."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
