"""Reading a model folder. Readers take no lock: they see the state that `model.json` held when they opened it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import ValidationError

from bbrnet.config import Config
from bbrnet.errors import InputError
from bbrnet.store import files
from bbrnet.store.records import FORMAT, Index, Lesson, TensorFile, Version

INDEX = "model.json"

Record = TypeVar("Record", bound=Config)


class Folder:
    """A model folder at one moment."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with files.reading_from(path):
            self.index = _read_index(path / INDEX) if (path / INDEX).exists() else Index()
        self._versions: dict[int, Version] = {}

    @classmethod
    def open(cls, path: Path) -> Self:
        """The folder of a model that has at least one version."""
        folder = cls(path)
        if folder.index.versions:
            return folder
        if (path / INDEX).exists():
            raise InputError(f"{path} has no version yet. If its first run was stopped, run the same command again.")
        cause = f"it has no {INDEX}" if path.is_dir() else "there is no such folder"
        raise InputError(f"{path} is not a model: {cause}. Check --model, or make a model with `bbrnet train`.")

    def version(self, number: int | None = None) -> Version:
        """A version, by default the current one. Erased patients are left out, even if their erasure was cut short."""
        number = self.index.current if number is None else number
        if not 1 <= number <= self.index.versions:
            raise InputError(f"{self.path} has no version {number}. Give one from 1 to {self.index.versions}.")
        if number not in self._versions:
            path = self.record_path(number)
            self._versions[number] = _parse(Version, files.read_record(path), path)
        return self._versions[number].without(self.index.erased)

    def versions(self) -> list[Version]:
        """Every version, oldest first."""
        return [self.version(number) for number in range(1, self.index.versions + 1)]

    def lineage(self, number: int | None) -> list[Version]:
        """A version and those that it grew from, oldest first."""
        if number is None:
            return []
        version = self.version(number)
        return [*self.lineage(version.parent), version]

    def sites(self, number: int | None) -> list[str]:
        """The sites that a version has learnt, in order."""
        return list(dict.fromkeys(version.lesson.site for version in self.lineage(number)))

    def splits(self, site: str, number: int | None = None) -> dict[str, Literal["train", "val", "test"]]:
        """The first split that each of a site's patients had: in the whole model, or on the way to one version."""
        lessons = [lesson for lesson in reversed(self._lessons(number)) if lesson.site == site]
        return {patient: split for lesson in lessons for patient, split in lesson.splits.items()}

    def aliases(self, site: str, marks: Iterable[tuple[str, str]] = (), number: int | None = None) -> set[str]:
        """A site's name, and any other under which its folder was learnt. `marks` are more (patient, digest) of it."""
        lessons = self._lessons(number)
        own = {*marks, *(mark for lesson in lessons if lesson.site == site for mark in lesson.marks.items())}
        patients = {patient for patient, _ in own}

        def is_same(lesson: Lesson) -> bool:
            # Two hospitals may share a few patients, while the other names that they share are different people.
            alike = [mark in own for mark in lesson.marks.items() if mark[0] in patients]
            return 0 < len(alike) <= 2 * sum(alike)

        return {site} | {lesson.site for lesson in lessons if is_same(lesson)}

    def erased(self, site: str, marks: Iterable[tuple[str, str]] = ()) -> set[str]:
        """A site's patients who were erased, under any of its aliases."""
        names = self.aliases(site, marks) if self.index.erased else set()
        return {erasure.patient for erasure in self.index.erased if erasure.site in names}

    def read_tensors(self, version: Version, name: TensorFile) -> bytes:
        """One of a version's safetensors files."""
        return files.read_checked(self.tensors_path(version.number, name), version.checksums[name])

    def read_frame(self, checksum: str) -> bytes:
        """One file of `frames/`."""
        return files.read_checked(self.frame_path(checksum), checksum)

    def verify(self, version: Version) -> None:
        """Check every file that a version needs against its checksum."""
        for name in version.checksums:
            self.read_tensors(version, name)
        for checksum in version.files():
            self.read_frame(checksum)

    def version_path(self, number: int) -> Path:
        return self.path / "versions" / str(number)

    def record_path(self, number: int) -> Path:
        return self.version_path(number) / "version.json"

    def report_path(self, number: int) -> Path:
        return self.version_path(number) / "report.html"

    def tensors_path(self, number: int, name: TensorFile) -> Path:
        return self.version_path(number) / f"{name}.safetensors"

    def frame_path(self, checksum: str) -> Path:
        return self.path / "frames" / f"{checksum}.safetensors"

    def _lessons(self, number: int | None) -> list[Lesson]:
        """Those of the whole model, or those on the way to one version."""
        return [version.lesson for version in (self.versions() if number is None else self.lineage(number))]


def require_outside(model: Path, *outputs: Path | str | None) -> None:
    """Refuse to write anything of patients in a model folder, other than what erasure knows of."""
    for path in filter(None, outputs):
        if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(model)):
            raise InputError(f"{path} is in the model folder, where erasure would miss it. Choose another folder.")


def _read_index(path: Path) -> Index:
    record = files.read_record(path)
    if record.get("format") != FORMAT:
        raise InputError(f"{path} has format {record.get('format')}, and this bbrnet reads {FORMAT}. Upgrade bbrnet.")
    return _parse(Index, record, path)


def _parse(kind: type[Record], record: dict[str, Any], path: Path) -> Record:
    try:
        return kind.model_validate(record)
    except ValidationError as error:
        problem = error.errors()[0]
        raise files.damaged(path, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error
