"""The text headers of MetaImage and NRRD files, which may keep their pixels in a second file."""

import re
from pathlib import Path

from bbrnet.data.problems import DamagedError

_HEADER_BYTES = 1 << 18
_LONGEST_LINE = 500


def text_header(path: Path) -> str:
    """NRRD's header ends at an empty line, and MetaImage's with the name of its data file."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    end = re.search(rb"\n\r?\n" if start.startswith(b"NRRD") else rb"ElementDataFile.*", start)
    return start[: end.end() if end else None].decode(errors="replace")


def check_header(path: Path) -> None:
    """ITK copies a header's fields into fixed buffers, and ends the process if one is too long."""
    for line in text_header(path).split("\n"):
        free_text = line.startswith("#") or ":=" in line
        if len(line.encode()) > _LONGEST_LINE and not (free_text and path.suffix.lower() in (".nrrd", ".nhdr")):
            raise DamagedError(path, f"has a header line of over {_LONGEST_LINE} characters. Copy or export it again.")


def data_file(path: Path) -> Path:
    """The file that holds `path`'s pixels: itself, unless its header names another."""
    if path.suffix.lower() not in (".mhd", ".mha", ".nhdr", ".nrrd"):
        return path
    named = re.search(r"(?im)^\s*(?:ElementDataFile\s*=|data ?file:)[ \t]*(.+?)\s*$", text_header(path))
    return path if named is None or named[1].upper() == "LOCAL" else path.parent / named[1]
