"""Frames at the network's size, decoded once into a memory-mapped file.

A kept file holds its frames, then a JSON index, then that index's length. It is replaced whole and never changed in
place, so whoever has it mapped is not disturbed.
"""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from bbrnet.data.case import Source, Stack
from bbrnet.data.folders import stamp
from bbrnet.data.frames import Pixels, Shape
from bbrnet.data.legend import Legend
from bbrnet.data.problems import Problem
from bbrnet.data.readers.headers import data_file
from bbrnet.data.survey import Entry, Record, survey
from bbrnet.errors import InputError

_FORMAT = 6
"""Raise this when a change to the readers changes any pixel or spacing."""
_LENGTH_BYTES = 8

_Results = dict[str, Record | list[Problem]]
_Index = dict[str, Record | None]
"""By each case's key. None for a case that could not be read."""


class Cached(NamedTuple):
    results: Sequence[Record | list[Problem]]
    frames: Pixels
    """(slot, image or mask, rows, columns)"""


def temporary(sources: Sequence[Source], legend: Legend, shape: Shape) -> Cached:
    """Decode into a file that has no name, which the system removes however the process ends."""
    with _writing(Path(tempfile.gettempdir())), tempfile.TemporaryFile(prefix="bbrnet-") as file:
        writer = _Writer(file, shape)
        results = survey(sources, legend, writer.add)
        return Cached(results, _map(file, writer.count, shape))


def kept(folder: Path, site: Path, sources: Sequence[Source], legend: Legend, shape: Shape) -> Cached:
    """Decode only the cases that `folder` does not hold yet, or whose files have changed."""
    from filelock import FileLock

    path = folder / f"{_hash(_FORMAT, site, legend, shape)}.frames"
    keys = [_hash(source, *map(stamp, _files(source))) for source in sources]
    wanted = dict(zip(keys, sources, strict=True))
    with _writing(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            index, frames = _load(path, shape)
            results: _Results = {key: record for key, record in index.items() if record}
            if index.keys() != wanted.keys() or not _still_fail(wanted, results, legend):
                results, frames = _rewrite(path, wanted, legend, index, frames)
    return Cached([results[key] for key in keys], frames)


def _still_fail(wanted: dict[str, Source], results: _Results, legend: Legend) -> bool:
    """Try again the cases that failed before, and add their problems to `results`."""
    failed = [key for key in wanted if key not in results]
    results.update(zip(failed, survey([wanted[key] for key in failed], legend), strict=True))
    return all(isinstance(results[key], list) for key in failed)


def _rewrite(
    path: Path, wanted: dict[str, Source], legend: Legend, old: _Index, frames: Pixels
) -> tuple[_Results, Pixels]:
    shape, partial = frames.shape[2:], path.with_suffix(".partial")
    try:
        with open(partial, "w+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            writer = _Writer(file, shape)
            results: _Results = {key: writer.copy(record, frames) for key in wanted if (record := old.get(key))}
            new = [key for key in wanted if key not in results]
            results.update(zip(new, survey([wanted[key] for key in new], legend, writer.add), strict=True))
            index = json.dumps({key: r if isinstance(r, Record) else None for key, r in results.items()}).encode()
            file.write(index + len(index).to_bytes(_LENGTH_BYTES, "little"))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with path.open("rb") as stored:
        return results, _map(stored, writer.count, shape)


def _load(path: Path, shape: Shape) -> tuple[_Index, Pixels]:
    """A missing or damaged file counts as empty."""
    with suppress(OSError, ValueError, TypeError, AttributeError, OverflowError), path.open("rb") as file:
        end = file.seek(-_LENGTH_BYTES, os.SEEK_END)
        start = file.seek(end - int.from_bytes(file.read(), "little"))
        index = {key: row and _record(*row) for key, row in json.loads(file.read(end - start)).items()}
        count, rest = divmod(start, 2 * shape[0] * shape[1])
        if not rest and all(entry.slot < count for record in index.values() if record for entry in record.entries):
            return index, _map(file, count, shape)
    return {}, np.empty((0, 2, *shape), np.uint8)


def _record(
    shape: list[int], spacing: list[float] | None, pixels: list[int], entries: list[list[Any]], guessed: Stack | None
) -> Record:
    millimetres = (spacing[0], spacing[1]) if spacing else None
    return Record((shape[0], shape[1]), millimetres, pixels, [Entry(*entry) for entry in entries], guessed)


class _Writer:
    def __init__(self, file: IO[bytes], shape: Shape) -> None:
        self.file, self.shape, self.count, self.lock = file, shape, 0, threading.Lock()

    def add(self, image: Pixels, mask: Pixels) -> int:
        data = self._resized(image, Image.Resampling.BILINEAR) + self._resized(mask, Image.Resampling.NEAREST)
        with self.lock:
            self.file.write(data)
            self.count += 1
            return self.count - 1

    def copy(self, record: Record, frames: Pixels) -> Record:
        return record._replace(entries=[entry._replace(slot=self.add(*frames[entry.slot])) for entry in record.entries])

    def _resized(self, pixels: Pixels, method: Image.Resampling) -> bytes:
        if pixels.shape == self.shape:
            return pixels.tobytes()
        return Image.fromarray(pixels).resize(self.shape[::-1], method).tobytes()


def _map(file: IO[bytes], count: int, shape: Shape) -> Pixels:
    file.flush()
    size = (count, 2, *shape)
    return np.asarray(np.memmap(file, np.uint8, "r", shape=size)) if count else np.empty(size, np.uint8)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"{folder}: the frame cache cannot be written here ({error.strerror})."
        raise InputError(f"{message} Name a folder with enough room with --cache.") from error


def _files(source: Source) -> list[Path]:
    files = [source.image, *source.masks]
    with suppress(OSError):
        files += {data_file(path): None for path in files}.keys() - files
    return sorted(files)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
