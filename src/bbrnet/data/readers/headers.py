"""The text headers of MetaImage and NRRD files, which may keep their pixels in a second file."""

import re
from pathlib import Path

_HEADER_BYTES = 1 << 16


def text_header(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES).decode(errors="replace")


def data_file(path: Path) -> Path:
    """The file that holds `path`'s pixels: itself, unless its header names another."""
    if path.suffix.lower() not in (".mhd", ".mha", ".nhdr", ".nrrd"):
        return path
    named = re.search(r"(?im)^\s*(?:ElementDataFile\s*=|data ?file:)[ \t]*(.+?)\s*$", text_header(path))
    return path if named is None or named[1].upper() == "LOCAL" else path.parent / named[1]
