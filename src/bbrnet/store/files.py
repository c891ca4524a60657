"""Durable writes and checked reads. A file is whole before anything refers to it."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bbrnet.errors import InputError

PARTIAL = ".partial"
"""The name of a file that is still being written."""


def checksum(data: bytes) -> str:
    """The SHA-256 of `data`."""
    return hashlib.sha256(data).hexdigest()


def damaged(path: Path, cause: str) -> InputError:
    """The error for a file of the model that cannot be trusted."""
    return InputError(f"{path} is damaged: {cause}. Restore it from a copy of the model folder.")


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal of a read into a message."""
    try:
        yield
    except FileNotFoundError as error:
        raise damaged(path, "it is missing") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal of a write into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {path}: {error.strerror or error}. Nothing that was stored is lost. "
            "Free some space or make the folder writable, then run the same command again."
        ) from error


def replace(path: Path, data: bytes) -> None:
    """Write a file so that, after a crash at any moment, it is wholly the old one or wholly the new."""
    partial = path.with_name(PARTIAL)
    try:
        partial.write_bytes(data)
        _sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)


def sync(paths: Iterable[Path]) -> None:
    """Flush files and folders to the disk. Flushes that wait together share one journal commit."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(_sync, paths))


def require_room(folder: Path, size: int) -> None:
    """Refuse now if `size` more bytes could not be written to `folder` later."""
    with writing_to(folder), tempfile.TemporaryFile(dir=folder, prefix=PARTIAL) as probe:
        free = shutil.disk_usage(folder).free
        if free < size:
            raise InputError(
                f"The disk of {folder} has {free / 1e6:,.1f} MB free, and this run needs about {size / 1e6:,.1f} MB. "
                "Free some space, move the model folder, or lower --memory."
            )
        if hasattr(os, "posix_fallocate"):  # Quotas do not show in the free space.
            os.posix_fallocate(probe.fileno(), 0, size)


def read_checked(path: Path, expected: str) -> bytes:
    """The bytes of a file, if they have the expected checksum."""
    data = _read(path)
    if checksum(data) != expected:
        raise damaged(path, "its checksum does not match")
    return data


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Replace a JSON file that carries its own checksum."""
    replace(path, json.dumps({**record, "sha256": _seal(record)}).encode())


def read_record(path: Path) -> dict[str, Any]:
    """What `write_record` wrote."""
    try:
        record = json.loads(_read(path))
    except ValueError as error:
        raise damaged(path, "it is not JSON") from error
    if not isinstance(record, dict) or record.pop("sha256", None) != _seal(record):
        raise damaged(path, "its checksum does not match")
    return record


def _seal(record: dict[str, Any]) -> str:
    return checksum(json.dumps(record, sort_keys=True).encode())


def _read(path: Path) -> bytes:
    with reading_from(path):
        return path.read_bytes()


def _sync(path: Path) -> None:
    windows = os.name == "nt"  # It flushes only what is open for writing, and cannot open a folder.
    if windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
