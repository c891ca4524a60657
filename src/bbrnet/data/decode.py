"""One case's files to upright frames with numbered masks, at their own size."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from bbrnet.data.case import Outline, Source
from bbrnet.data.frames import Pixels, Shape
from bbrnet.data.legend import Legend
from bbrnet.data.masks import MaskError, Numbered, number_mask
from bbrnet.data.problems import FileError
from bbrnet.data.readers import Clip, open_image

_OUTLINE_DETAIL = 7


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
        for place, numbered in _layers(source, clip, legend):
            if numbered.pixels[0] < numbered.mask.size:
                masks[place] = _merge(masks[place], numbered) if place in masks else numbered
        return cls(source, clip, masks)

    def places(self) -> list[int]:
        """The frames that are used."""
        last = self.clip.count - 1
        places = sorted(self.masks) if self._is_clip() else list(range(last + 1))
        return [place for place in places if 0 < place < last] if self.source.skip_ends else places

    def pixels(self) -> np.ndarray:
        """How many pixels of the used frames have each number."""
        return sum((self.masks[p].pixels for p in self.places() if p in self.masks), np.zeros(256, np.int64))

    def slices(self) -> Iterator[Slice]:
        wanted = set(self.places())
        scored = {"all": wanted, "ends": {0, self.clip.count - 1}, "none": set()}[self.source.scored]
        for place, image in enumerate(self.clip.frames()):
            if place in wanted:
                mask = self.masks[place].mask if place in self.masks else np.zeros(image.shape, np.uint8)
                yield Slice(place, self._digest(image, place), place in scored, image, mask)

    def _is_clip(self) -> bool:
        if self.source.stack:
            return self.source.stack == "clips" and (self.clip.count > 1 or bool(self.source.outlines))
        # An organ spans neighbouring slices of a volume, while people draw single frames of a clip.
        scattered = all(second - first > 1 for first, second in pairwise(sorted(self.masks)))
        return self.clip.count > 1 and (self.clip.timed or scattered)

    def _digest(self, image: Pixels, place: int) -> str:
        digest = hashlib.sha256(image.data)
        digest.update(repr(image.shape).encode())
        if image.min() == image.max():
            # Blank slices are alike in every volume, and are no sign of a shared patient.
            digest.update(repr((self.source.image.parts[-3:], place)).encode())
        return digest.hexdigest()[:32]


def _layers(source: Source, clip: Clip, legend: Legend) -> Iterator[tuple[int, Numbered]]:
    for place, outline in source.outlines:
        yield place, number_mask((_fill(outline, clip.shape),), legend)
    for path in source.masks:
        mask = open_image(path)
        _check_fit(mask, clip)
        for place, readings in enumerate(mask.readings()):
            try:
                yield place, number_mask(readings, legend, lossy=mask.lossy)
            except MaskError as error:
                raise FileError(path, f"frame {place} {error}" if mask.count > 1 else str(error)) from error


def _check_fit(mask: Clip, image: Clip) -> None:
    def size(clip: Clip) -> str:
        return f"{clip.shape[1]}x{clip.shape[0]} pixels" + (f" by {clip.count} frames" if clip.count > 1 else "")

    if (mask.count, mask.shape) != (image.count, image.shape):
        message = f"has the size {size(mask)}, but its image {image.path.name} has {size(image)}."
        raise FileError(mask.path, f"{message} Export the mask at its image's size.")
    if mask.axes and image.axes and mask.axes != image.axes:
        message = f"is stored in the orientation {mask.axes}, but its image {image.path.name} in {image.axes}."
        raise FileError(mask.path, f"{message} Export the mask on its image's grid.")


def _merge(under: Numbered, over: Numbered) -> Numbered:
    mask = np.where(over.mask > 0, over.mask, under.mask)
    return Numbered(mask, np.bincount(mask.ravel(), minlength=256))


def _fill(outline: Outline, shape: Shape) -> Pixels:
    """The pixels whose centres lie inside a polygon. Drawn finer first, as Pillow also fills the line itself."""
    detail, centre = _OUTLINE_DETAIL, _OUTLINE_DETAIL // 2
    canvas = Image.new("L", (shape[1] * detail, shape[0] * detail))
    ImageDraw.Draw(canvas).polygon([(round(x) * detail + centre, round(y) * detail + centre) for x, y in outline], 1)
    return np.asarray(canvas)[centre::detail, centre::detail]
