"""A folder of masks that another tool made for a site's images."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from bbrnet.data.case import Case, Source
from bbrnet.data.decode import Drawing
from bbrnet.data.folders import child
from bbrnet.data.frames import Pixels, Sample, renumber
from bbrnet.data.legend import Legend
from bbrnet.data.problems import FileError, Problem, collect, read_text, refuse
from bbrnet.data.readers import file_kind, find_images, open_image, stem
from bbrnet.data.site import Site
from bbrnet.data.site_file import read_labels, read_site_file
from bbrnet.data.writers import FRAMES
from bbrnet.data.writers.destination import located, result_names

_ENDING = re.compile(r"[_-](mask|gt|label|seg|segmentation|pred|prediction)$")


class OtherMasks:
    """Its values mean what its `labels.json` or `site.toml` says, or else what they mean at the site."""

    def __init__(self, folder: Path, site: Site) -> None:
        self.folder, self.site = folder, site
        self.legend = _own_legend(folder) or site.legend
        self.structures = self.legend.structures
        self._files: dict[str, set[Path]] = defaultdict(set)
        """By each ending of their paths, and by the whole path after a slash."""
        for file in find_images(folder):
            path = file.parent if file.parent.suffix == FRAMES and file.parent != folder else file
            names = _tails((*path.relative_to(folder).parts[:-1], stem(path).removesuffix(FRAMES)))
            self._files[f"/{names[0]}"].add(path)
            for name in names:
                self._files[name].add(path)
                self._files[_ENDING.sub("", name)].add(path)
        self._results = result_names(folder)
        # `train/1` is that case's mask, and must not stand in for a missing `test/1`.
        nested = sorted((case.name for case in site.cases if "/" in case.name), key=len)
        self._reserved = {path: name for name in nested for path in self._files.get(name.casefold(), ())}

    def segment(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Pixels]]:
        """Each sample with the other tool's labels, numbered like its mask. It ends by raising for every bad file."""
        cases = {case.name: case for case in self.site.cases}
        problems: list[Problem] = []
        owners: dict[Path, str] = {}
        for name, group in groupby(samples, lambda sample: sample.frame.case):
            with collect(problems):
                path = self._find(cases[name])
                if owners.setdefault(path, name) != name:
                    raise FileError(path, f"fits both {owners[path]} and {name}. Put each mask at its case's path.")
                read = self._reader(path, cases[name].source)
                for sample in group:
                    if (labels := read(sample.frame.index)).shape != sample.mask.shape:
                        raise FileError(path, "holds a frame of another size than its image. Export it at that size.")
                    yield sample, renumber(labels, self.structures, sample.structures)
        refuse(self.site.name, problems)

    def _reader(self, path: Path, case: Source) -> Callable[[int], Pixels]:
        """The labels of each frame, from one file or from a folder of frames as `predict` writes it."""
        files = find_images(path) if path.is_dir() else [path]
        if path.is_file() or file_kind(files[0]) == "dicom":
            return Drawing.open(
                Source(case.image, tuple(files), first_channel=case.first_channel, thin_structures=True), self.legend
            ).mask
        if len(files) != (count := open_image(case.image).count):
            raise FileError(path, f"holds {len(files)} frames, but its clip has {count}. Give a mask for each.")
        return lambda place: Drawing.open(
            Source(files[place], (files[place],), thin_structures=True), self.legend
        ).mask(0)

    def _find(self, case: Case) -> Path:
        for paths in map(sorted, self._candidates(case)):
            if len(paths) > 1:
                raise FileError(paths[0], f"and {paths[1]} both fit the case {case.name}. Keep one of them.")
            if paths:
                return paths[0]
        like = self._results.get(located(case.source.image), case.source.image.name)
        raise FileError(self.folder, f"has no mask for the case {case.name}. Add one named like {like}.")

    def _candidates(self, case: Case) -> Iterator[Iterable[Path]]:
        """What `predict` wrote for this very image, or else the files of each name that the case goes by."""
        image = case.source.image
        if result := self._results.get(located(image)):
            yield self._files.get(f"/{result.casefold()}", ())
            return
        for name in (case.name.casefold(), *_tails((*image.parts[-4:-1], stem(image)))):
            yield (path for path in self._files.get(name, ()) if self._reserved.get(path, case.name) == case.name)


def _tails(parts: Sequence[str]) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    return ["/".join(parts[start:]).casefold() for start in range(len(parts))]


def _own_legend(folder: Path) -> Legend | None:
    if (path := child(folder, "labels.json")) is None:
        return read_site_file(folder).legend
    try:
        return read_labels(path, json.loads(read_text(path)))
    except (ValueError, RecursionError) as error:
        raise FileError(path, f'is not valid JSON: {error}. Write such as {{"left_ventricle": 1}}.') from error
