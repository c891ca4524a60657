"""EchoNet-Dynamic: videos, with the left ventricle traced on two frames of each."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from bbrnet.data.case import Case, Found, Outline, Source, some
from bbrnet.data.folders import child
from bbrnet.data.frames import Split
from bbrnet.data.legend import Legend
from bbrnet.data.problems import FileError
from bbrnet.data.readers import find_images, stem
from bbrnet.data.readers.clip import MAX_FRAMES, MAX_SIDE
from bbrnet.data.splits import parse_split
from bbrnet.data.tables import parse_number, read_table

_ALIASES = {"file_name": "filename"}
_NUMBERS = ("frame", "x1", "y1", "x2", "y2")

_Rows = list[tuple[int, list[float | None]]]


def find(folder: Path) -> Found | None:
    names = ("Videos", "FileList.csv", "VolumeTracings.csv")
    videos, listing, tracings = parts = [child(folder, name) for name in names]
    if not listing and not tracings:
        return None
    if not (videos and listing and tracings):
        raise FileError(folder / names[parts.index(None)], "is missing, and EchoNet-Dynamic needs it. Copy it here.")
    found = Found("EchoNet-Dynamic", Legend({1: "left_ventricle"}))
    files = {stem(path).lower(): path for path in find_images(videos)}
    rows, splits = _tracings(tracings), _splits(listing, found)
    for name, split in splits.items():
        if name not in files:
            found.complain(
                videos / f"{name.upper()}.avi", f"is missing. Copy it here, or remove it from {listing.name}."
            )
            continue
        try:
            outlines = _outlines(rows.get(name, []))
        except ValueError as error:
            found.leave_out(files[name], f"{error} in {tracings.name}.")
            continue
        source, case = Source(files[name], outlines=outlines, stack="clips", known_faults=True), stem(files[name])
        found.cases.append(Case(case, source, case, split, columns={"view": "4CH"}))
    if unlisted := [path.name for name, path in files.items() if name not in splits]:
        found.notes.append(f"{listing.name} does not list {some(unlisted)}, so they are left out.")
    return found


def _splits(path: Path, found: Found) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for line, row in read_table(path, ("filename", "split"), _ALIASES):
        name = _name(row["filename"])
        split = parse_split(row["split"].lower().removeprefix("external_"))
        if not name or split is None:
            found.complain(path, f"line {line} needs a FileName, and TRAIN, VAL or TEST, not {row['split']!r}.")
        elif splits.setdefault(name, split) != split:
            found.complain(path, f"line {line} puts {row['filename']} in two splits. Keep one line.")
    return splits


def _name(typed: str) -> str:
    return stem(typed.replace("\\", "/").rpartition("/")[2]).lower()


def _tracings(path: Path) -> dict[str, _Rows]:
    rows = defaultdict(list)
    for line, row in read_table(path, ("filename", *_NUMBERS), _ALIASES):
        if not row["filename"]:
            raise FileError(path, f"line {line} has no FileName. Fill in every line.")
        rows[_name(row["filename"])].append((line, [parse_number(row[column]) for column in _NUMBERS]))
    return rows


def _outlines(rows: _Rows) -> tuple[tuple[int, Outline], ...]:
    """Raises ValueError with what the video has, if its tracings cannot be used."""
    if not rows:
        raise ValueError("has no tracings")
    frames = defaultdict(list)
    for line, cells in rows:
        frame, *points = numbers = [cell for cell in cells if cell is not None] or [0]
        if len(numbers) < len(cells) or max(map(abs, points)) > MAX_SIDE or frame % 1 or not 0 <= frame < MAX_FRAMES:
            raise ValueError(f"has a number that is missing or impossible on line {line}")
        frames[int(frame)].append(points)
    return tuple((frame, _outline(frame, np.array(lines))) for frame, lines in sorted(frames.items()))


def _outline(frame: int, lines: np.ndarray) -> Outline:
    """The first line is the long axis. The others are chords across it, from one end to the other."""
    chords = lines[1:]
    if len(chords) < 2:
        raise ValueError(f"has too few lines for frame {frame}")
    middles = (chords[:, :2] + chords[:, 2:]) / 2
    axis = middles[-1] - middles[0]
    if (np.diff(middles @ axis) < -np.linalg.norm(axis)).any():
        raise ValueError(f"has lines that are out of order, or two tracings, for frame {frame}")
    return tuple((round(x), round(y)) for x, y in [*chords[:, :2].tolist(), *chords[::-1, 2:].tolist()])
