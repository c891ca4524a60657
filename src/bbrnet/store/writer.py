"""Changing a model folder: one writer at a time, and each change committed by replacing one file."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bbrnet.errors import InputError
from bbrnet.store import files
from bbrnet.store.folder import INDEX, Folder
from bbrnet.store.records import TensorFile, Version

CHECKPOINTS = "checkpoint"


class Writer(Folder):
    """A model folder whose lock is held. Get one from `lock`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._unsynced: set[Path] = set()

    def commit(self, **changes: Any) -> None:
        """Change fields of the index, once everything written so far is on the disk."""
        index = self.index.model_copy(update=changes)
        with files.writing_to(self.path):
            files.sync(filter(Path.exists, self._unsynced))
            files.write_record(self.path / INDEX, index.model_dump(mode="json"))
        self.index, self._unsynced = index, set()

    def add_frame(self, data: bytes) -> str:
        """Put a file in `frames/`, unless it is there already and whole, and return its checksum."""
        checksum = files.checksum(data)
        path = self.frame_path(checksum)
        with files.reading_from(path):
            whole = path.exists() and path.read_bytes() == data
        if not whole:
            self._add(path, data)
        return checksum

    def add_tensors(self, number: int, tensors: Mapping[TensorFile, bytes]) -> dict[TensorFile, str]:
        """Write the safetensors files of a version that is not committed yet, and return their checksums."""
        for name, data in tensors.items():
            self._add(self.tensors_path(number, name), data)
        return {name: files.checksum(data) for name, data in tensors.items()}

    def save(self, version: Version, report: str) -> None:
        """Write or replace a version's record and report."""
        with files.writing_to(self.path):
            files.write_record(self.record_path(version.number), version.model_dump(mode="json"))
            files.replace(self.report_path(version.number), report.encode())
        self._versions[version.number] = version

    def require_room(self, size: int) -> None:
        """Refuse now if a version of this size could not be written later."""
        files.require_room(self.path, size)
        for inner in filter(Path.exists, (self.path / name for name in ("frames", "versions", CHECKPOINTS))):
            files.require_room(inner, 1)  # Another user may own it.

    def sweep(self) -> None:
        """Delete what no version needs: the leavings of a run that was stopped, and erased frames."""
        needed = {self.frame_path(checksum) for version in self.versions() for checksum in version.files()}
        strays = set(self.path.glob("frames/*.safetensors")) - needed
        for pattern in ("", "frames/", "versions/", "versions/*/", f"{CHECKPOINTS}/"):
            strays.update(self.path.glob(f"{pattern}{files.PARTIAL}*"))
        self._delete(*strays, self.version_path(self.index.versions + 1))

    def delete_checkpoints(self) -> None:
        """Drop the saved state of any run that was stopped."""
        self._delete(self.path / CHECKPOINTS)

    def delete_reports(self) -> None:
        """Drop every version's report."""
        self._delete(*self.path.glob("versions/*/report.html"))

    def _add(self, path: Path, data: bytes) -> None:
        with files.writing_to(self.path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        self._unsynced |= {path, path.parent, path.parent.parent, self.path}

    def _delete(self, *paths: Path) -> None:
        with files.writing_to(self.path):
            for path in filter(Path.exists, paths):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
                self._unsynced.add(path.parent)


@contextmanager
def lock(path: Path) -> Iterator[Writer]:
    """Hold the folder's lock, which the operating system frees when the process ends, however it ends."""
    from filelock import FileLock, Timeout

    with files.writing_to(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another command is changing {path}. Wait for it to end, then try again.") from None
    with held:
        yield Writer(path)


def require_vacant(path: Path) -> None:
    """Refuse to start a model among other files, which its upkeep could overwrite or delete."""
    with files.reading_from(path):
        if path.is_file():
            raise InputError(f"{path} is a file. Give --model a new or empty folder.")
        others = [entry.name for entry in path.glob("[!.]*") if entry.name != "lost+found"]
    if others and INDEX not in others:
        raise InputError(
            f"{path} already holds other files, such as {min(others)}. Give --model a new or empty folder."
        )
