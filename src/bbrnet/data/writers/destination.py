"""Where each input's results go, so that none replaces an input, another's result, or a file of the user's."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bbrnet.data.problems import FileError, Problem, collect, read_text, reading
from bbrnet.data.readers import OTHER_FORMAT, OTHER_MEDIA, file_kind, find_files, stem
from bbrnet.data.writers.staging import staged
from bbrnet.errors import InputError

FRAMES_TABLE, ECHO_TABLE, CAVITIES = "predictions.csv", "ejection-fraction.csv", "cavities.json"
_LABELS, _SOURCES = "labels.json", "sources.json"
_ENDINGS = (
    *(".png", ".frames", ".nii", ".nii.gz", ".mhd", ".zraw", ".mha", ".nrrd", ".dcm"),
    *(".overlay.png", ".overlay.frames", ".overlay.mp4", ".probabilities.npy"),
)


def find_inputs(inputs: Iterable[Path], out: Path, problems: list[Problem]) -> dict[Path, str]:
    """Each image once, with the name that its results would like: its stem, below its folders within an input."""
    found: dict[Path, str] = {}
    for given in inputs:
        with collect(problems), reading(given):
            given.lstat()  # A mistyped path must not take the name of the file that was meant.
            if not given.is_dir():
                found.setdefault(located(given), stem(given))
                continue
            if given.resolve() == out.resolve():
                raise InputError(f"{out}: this folder is also an input. Give --out a folder of its own.")
            files = find_files(given)
            if out.resolve().is_relative_to(given.resolve()) and (out / _SOURCES).is_file():
                files = [path for path in files if not located(path).is_relative_to(out.resolve())]
            problems += [Problem(str(path), OTHER_FORMAT) for path in files if path.suffix.lower() in OTHER_MEDIA]
            images = [path for path in files if file_kind(path) and not _accompanies(path)]
            if not images:
                raise FileError(given, "holds no image that can be read. Give a folder of pictures, clips or volumes.")
            for path in images:
                found.setdefault(located(path), _name_below(given, path))
    return found


def _accompanies(path: Path) -> bool:
    """Whether a file is one of the reports or segmentations that a DICOM study holds beside its images."""
    with collect([]), reading(path):  # A damaged file is reported when its turn comes.
        if file_kind(path) == "dicom":
            from bbrnet.data.readers import dicom, segmentation

            header = dicom.read_dataset(path)
            return dicom.is_document(header) or segmentation.is_segmentation(header)
    return False


def claim_names(wanted: dict[Path, str], out: Path, structures: tuple[str, ...]) -> dict[Path, str]:
    """Settle the name of each input's results in `out`, and record it there for later runs."""
    labels = {name: value for value, name in enumerate(structures, 1)}
    sources = _earlier_sources(out, labels)
    names = {Path(source): name for name, source in sources.items()}
    taken = _Taken(sources)
    for path, name in _told_apart({path: name for path, name in wanted.items() if path not in names}).items():
        names[path] = taken.claim(name)
        for target in (out / f"{names[path]}{ending}" for ending in _ENDINGS):
            if os.path.lexists(target):
                raise foreign(target)
    _spare_inputs({path: names[path] for path in wanted}, out.resolve())
    with staged(out) as folder:
        (folder / _SOURCES).write_text(json.dumps({name: str(path) for path, name in names.items()}, indent=2))
        (folder / _LABELS).write_text(json.dumps(labels, indent=2))
    return {path: names[path] for path in wanted}


def result_names(out: Path) -> dict[Path, str]:
    """The name of each input's results in `out`. Empty for a folder that `predict` did not write."""
    with suppress(InputError):
        return {Path(source): name for name, source in _read_table(out / _SOURCES, str).items()}
    return {}


def _spare_inputs(names: dict[Path, str], out: Path) -> None:
    """An earlier result may be this run's input."""
    real = map(Path, map(os.path.realpath, names))  # Unlike `resolve`, this leaves a loop of links to the reader.
    inside = [path.relative_to(out) for path in real if path.is_relative_to(out)]
    targets = {name + ending for name in names.values() for ending in _ENDINGS} if inside else set()
    for path in inside:
        if {path.as_posix(), path.parent.as_posix()} & targets:
            raise InputError(f"{out / path}: a result would replace this input. Give --out another folder.")


class _Taken:
    """Names in use, compared as a disk that ignores case would."""

    def __init__(self, names: Iterable[str]) -> None:
        self._paths: set[str] = set()
        for name in names:
            self.claim(name)

    def claim(self, wanted: str) -> str:
        name, number = wanted, 1
        while not self._paths.isdisjoint(targets := {name.casefold() + ending for ending in _ENDINGS}):
            number += 1
            name = f"{wanted}-{number}"
        self._paths.update(targets)
        return name


def _told_apart(wanted: dict[Path, str]) -> dict[Path, str]:
    """Inputs that want the same name keep the folders, and if need be the extensions, in which they differ."""
    rivals = defaultdict(list)
    for path, name in wanted.items():
        rivals[name.casefold()].append(path)
    names = dict(wanted)
    for paths in rivals.values():
        folders = Counter(path.parent for path in paths)
        if len(folders) > 1:
            root = Path(os.path.commonpath(list(folders)))
            names.update({path: _name_below(root, path) for path in paths})
        for path in paths:
            if folders[path.parent] > 1:
                names[path] += path.name.removeprefix(stem(path))
    return names


def _earlier_sources(out: Path, labels: dict[str, int]) -> dict[str, str]:
    if not (out / _SOURCES).exists():
        for name in (_LABELS, FRAMES_TABLE, ECHO_TABLE, CAVITIES):
            if os.path.lexists(out / name):
                raise foreign(out / name)
        return {}
    if (out / _LABELS).exists() and not _read_table(out / _LABELS, int).items() <= labels.items():
        raise InputError(f"{out}: the results here have other structures than this model. Give --out another folder.")
    sources = _read_table(out / _SOURCES, str)
    if any(not name or Path(name).anchor or ".." in Path(name).parts for name in sources):
        raise foreign(out / _SOURCES)
    return sources


def _read_table(path: Path, kind: type) -> dict:
    try:
        table = json.loads(read_text(path))
    except ValueError as error:
        raise foreign(path) from error
    if not isinstance(table, dict) or not all(isinstance(value, kind) for value in table.values()):
        raise foreign(path)
    return table


def foreign(path: Path) -> InputError:
    return InputError(f"{path}: this is not a result of `predict`, and could be replaced. Give --out another folder.")


def located(path: Path) -> Path:
    """One spelling for a file. A link keeps its own name, which may be all that tells its format."""
    return path.parent.resolve() / path.name


def _name_below(folder: Path, path: Path) -> str:
    return (path.parent.relative_to(folder) / stem(path)).as_posix()
