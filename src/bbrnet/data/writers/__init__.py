"""Labels in the format and geometry of their image. A format's library loads when its first file is written."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from uuid import uuid4

import numpy as np

from bbrnet.data.readers import Clip, file_kind

FRAMES = ".frames"
"""The ending of a folder that holds a file for each frame of a clip."""

Write = Callable[[np.ndarray], object]
"""Takes the next upright frame."""


@dataclass(frozen=True)
class Maker:
    """What made some labels, for the formats that record it."""

    structures: tuple[str, ...]
    version: int
    run: str = field(default_factory=lambda: uuid4().hex)


def write_labels(clip: Clip, base: Path, maker: Maker) -> AbstractContextManager[Write]:
    """Write a clip's labels, frame by frame, to `base` with the ending that suits its format."""
    kind = file_kind(clip.path)
    module = kind if kind in ("nifti", "itk", "dicom") else "picture"
    return resolve_name(f"{__name__}.{module}:write_labels")(clip, base, maker)


def ending(base: Path, suffix: str) -> Path:
    """`with_suffix` would cut a name that has dots of its own."""
    return base.with_name(base.name + suffix)


def frame_path(base: Path, suffix: str, index: int, count: int) -> Path:
    """Where a frame goes in a format that holds one frame a file: beside `base` for a still, else in a folder."""
    if count == 1:
        return ending(base, suffix)
    folder = ending(base, FRAMES)
    folder.mkdir(exist_ok=True)
    return folder / f"{index:05d}{suffix}"


def drop_frames_from(count: int, folder: Path) -> None:
    """Remove the frames that an earlier, longer clip of the same name left in a folder of frames."""
    for path in folder.iterdir():
        if re.fullmatch(r"[0-9]{5}\.(png|dcm)", path.name) and int(path.stem) >= count:
            path.unlink()
