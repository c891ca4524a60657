"""One case's files to upright frames with numbered masks, at their own size."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from bbrnet.data.case import Outline, Source, Stack
from bbrnet.data.frames import Pixels, Shape
from bbrnet.data.legend import Legend
from bbrnet.data.masks import SMOOTHED, MaskError, Numbered, number_mask
from bbrnet.data.problems import DamagedError, FileError, Problem, collect
from bbrnet.data.readers import Clip, file_kind, open_image
from bbrnet.data.readers.volume import Volume
from bbrnet.data.smoothing import runs_of

_OUTLINE_DETAIL = 7
_LONE_SHARE = 0.25


class Slice(NamedTuple):
    place: int
    digest: str
    scored: bool
    image: Pixels
    mask: Pixels


@dataclass(frozen=True)
class Drawing:
    """A case's masks, decoded and checked, and its image, not yet decoded."""

    source: Source
    clip: Clip
    masks: dict[int, Numbered]
    """The frames that have anything drawn."""

    @classmethod
    def open(cls, source: Source, legend: Legend) -> "Drawing":
        clip = open_image(source.image)
        masks: dict[int, Numbered] = {}
        if source.first_channel:
            clip.keep_first_channel()
        try:
            for place, numbered in _layers(source, clip, legend):
                if numbered.runs.values.any():
                    masks[place] = _merge(masks[place], numbered) if place in masks else numbered
        except DamagedError as error:
            raise FileError(error.problem.file, error.problem.message, not source.known_faults) from error
        return cls(source, clip, masks)

    def places(self) -> list[int]:
        """The frames that are used."""
        last = self.clip.count - 1
        places = sorted(self.masks) if self._is_clip() else list(range(last + 1))
        return [place for place in places if 0 < place < last] if self.source.skip_ends else places

    def pixels(self) -> np.ndarray:
        """How many pixels of the used frames have each number."""
        return sum((self.masks[p].pixels for p in self.places() if p in self.masks), np.zeros(256, np.int64))

    def slices(self, places: Iterable[int] | None = None) -> Iterator[Slice]:
        """The frames at these places, by default those that are used."""
        wanted = set(self.places() if places is None else places)
        scored = {"all": wanted, "ends": {0, self.clip.count - 1}, "none": set()}[self.source.scored]
        for place, image in enumerate(self.clip.frames()):
            if place in wanted:
                yield Slice(place, self._digest(image, place), place in scored, image, self.mask(place))

    def mask(self, place: int) -> Pixels:
        return self.masks[place].mask if place in self.masks else np.zeros(self.clip.shape, np.uint8)

    def guessed(self) -> Stack | None:
        """What a partly drawn stack was taken for, where neither its file nor the site says."""
        if self.source.stack or self.clip.timed or self.clip.count in (1, len(self.masks)):
            return None
        return "clips" if self._is_clip() else "volumes"

    def _is_clip(self) -> bool:
        if self.source.stack:
            return self.source.stack == "clips" and (self.clip.count > 1 or bool(self.source.outlines))
        # An organ spans neighbouring slices of a volume, while people draw single frames of a clip.
        lone = sum(place - 1 not in self.masks and place + 1 not in self.masks for place in self.masks)
        return self.clip.count > 1 and (self.clip.timed or lone >= _LONE_SHARE * len(self.masks))

    def _digest(self, image: Pixels, place: int) -> str:
        digest = hashlib.sha256(image.data)
        digest.update(repr(image.shape).encode())
        if image.min() == image.max():
            # Blank slices are alike in every volume, and are no sign of a shared patient.
            digest.update(repr((self.source.image.parts[-3:], place)).encode())
        return digest.hexdigest()[:32]


def with_other_files(source: Source, first: Problem) -> list[Problem]:
    """A case's first problem, and any damage to the files that it kept from being read."""
    problems = [first]
    for path in (source.image, *source.masks):
        if first.fatal and str(path) != first.file:
            with collect(problems):
                deque(open_image(path).readings(), maxlen=0)
    return list(dict.fromkeys(problems))


def _layers(source: Source, clip: Clip, legend: Legend) -> Iterator[tuple[int, Numbered]]:
    for place, outline in source.outlines:
        if place >= clip.count or not (plane := _fill(outline, clip.shape)).any():
            raise DamagedError(clip.path, f"has a tracing on frame {place} that lies outside the video.")
        yield place, number_mask((plane,), legend)
    for path in source.masks:
        yield from _read_mask(open_image(path), clip, source, legend)


def _read_mask(mask: Clip, image: Clip, source: Source, legend: Legend) -> list[tuple[int, Numbered]]:
    layers = []
    for place, readings in _planes(mask, image, source, legend):
        try:
            layers.append((place, number_mask(readings, legend, lossy=mask.lossy)))
        except MaskError as error:
            raise FileError(mask.path, f"frame {place} {error}" if mask.count > 1 else str(error)) from error
    # Real anatomy has thin rims in some slices, such as an organ around its tumour. Smoothing leaves them in most.
    rimmed = [numbered.rimmed for _, numbered in layers if numbered.runs.values.any()]
    if 2 * sum(rimmed) > len(rimmed) and not source.thin_structures:
        remedy = "If its thin rims are real, put thin_structures = true at the top of site.toml."
        raise FileError(mask.path, f"{SMOOTHED} {remedy}")
    return layers


def _planes(mask: Clip, image: Clip, source: Source, legend: Legend) -> Iterator[tuple[int, tuple[np.ndarray, ...]]]:
    """A mask file's planes, each with the frame that it is drawn on."""
    if file_kind(mask.path) == "dicom":
        from bbrnet.data.readers.dicom import Dicom
        from bbrnet.data.readers.segmentation import is_segmentation, read_segments

        if isinstance(mask, Dicom) and is_segmentation(mask.header):
            _check_fit(mask, image, mask.shape == image.shape)
            values = dict(source.segments) or {name: value for value, name in legend.names.items()}
            return ((place, (plane,)) for place, plane in read_segments(mask, image, values))
    _check_fit(mask, image, (mask.count, mask.shape) == (image.count, image.shape))
    if isinstance(mask, Volume):
        # It is stored as its image is, whatever its own name and folder suggest.
        mask.turned = isinstance(image, Volume) and image.turned
    return enumerate(mask.readings())


def _check_fit(mask: Clip, image: Clip, same_size: bool) -> None:
    def size(clip: Clip) -> str:
        return f"{clip.shape[1]}x{clip.shape[0]} pixels" + (f" by {clip.count} frames" if clip.count > 1 else "")

    if not same_size:
        message = f"has the size {size(mask)}, but its image {image.path.name} has {size(image)}."
        raise FileError(mask.path, f"{message} Export the mask at its image's size.")
    if mask.placed and mask.axes and image.axes and not mask.axes.startswith(image.axes):
        message = f"is stored in the orientation {mask.axes}, but its image {image.path.name} in {image.axes}."
        raise FileError(mask.path, f"{message} Export the mask on its image's grid.")


def _merge(under: Numbered, over: Numbered) -> Numbered:
    top = over.mask
    return Numbered(runs_of(np.where(top > 0, top, under.mask)), top.shape)


def _fill(outline: Outline, shape: Shape) -> Pixels:
    """The pixels whose centres lie inside a polygon. Drawn finer first, as Pillow also fills the line itself."""
    detail, centre = _OUTLINE_DETAIL, _OUTLINE_DETAIL // 2
    canvas = Image.new("L", (shape[1] * detail, shape[0] * detail))
    ImageDraw.Draw(canvas).polygon([(x * detail + centre, y * detail + centre) for x, y in outline], 1)
    return np.asarray(canvas)[centre::detail, centre::detail]
