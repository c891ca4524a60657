"""Show one site's anatomy as another site's scanner would, so that each site's patients teach the others."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from PIL import Image, ImageFilter

from bbrnet.data.frames import Pixels, Sample
from bbrnet.methods.lesson import Lesson

Restyle = Callable[[Sample, np.random.Generator], Sample]

_SHARE = 0.5
_MEASURED_FRAMES = 64
_GRAIN = 1 / 80
"""Detail finer than this share of the frame is the scanner's texture."""
_CACHED_PIXELS = 1 << 26
_DARK = 10
"""Added to grey values before dividing by them."""


class Scanner(NamedTuple):
    """What a site's frames look like, whatever they show."""

    levels: np.ndarray
    """Quantiles of the smoothed grey values."""
    power: np.ndarray
    """The texture's power spectrum."""


def swap_scanners(lesson: Lesson) -> Restyle:
    """Give half of all frames, new or replayed, the look of one of the other sites."""
    sites = defaultdict(list)
    for sample in (*lesson.samples, *lesson.replayed):
        sites[sample.frame.site].append(sample.image)
    scanners = {site: measure(images) for site, images in sites.items()}
    shape = lesson.samples[0].image.shape
    imitation = cache(lambda source, target: Imitation(scanners[source], scanners[target], shape))

    # Converting a frame takes a third as long as training on it, so the latest are kept.
    @lru_cache(_CACHED_PIXELS // (shape[0] * shape[1]))
    def converted(sample: Sample, target: str) -> tuple[Pixels, Pixels]:
        return imitation(sample.frame.site, target).convert(sample.image)

    def restyle(sample: Sample, rng: np.random.Generator) -> Sample:
        others = [site for site in scanners if site != sample.frame.site]
        if not others or rng.random() >= _SHARE:
            return sample
        # Each frame keeps to two of the scanners, so that more sites do not mean more conversions.
        target = others[(crc32(sample.frame.digest.encode()) + rng.integers(2)) % len(others)]
        image, strength = converted(sample, target)
        return replace(sample, image=imitation(sample.frame.site, target).add_noise(image, strength, rng))

    return restyle


def measure(images: Sequence[Pixels]) -> Scanner:
    """Black pixels lie outside the scan, and are left out."""
    chosen = images[:: -(-len(images) // _MEASURED_FRAMES)]
    smooth, texture = (np.stack(part) for part in zip(*map(_split, chosen), strict=True))
    inside = np.stack(chosen) > 0
    levels = np.quantile(smooth[inside] if inside.any() else 0, np.linspace(0, 1, 33))
    return Scanner(levels, (abs(np.fft.rfft2(texture)) ** 2).sum(0) / max(1, inside.sum()) + 1e-12)


class Imitation:
    """Matches the grey levels. At each frequency, it weakens the texture or adds noise to match its strength."""

    def __init__(self, source: Scanner, target: Scanner, shape: tuple[int, ...]) -> None:
        self.table = np.interp(np.arange(256), source.levels, target.levels).astype(np.float32)
        self.kept = np.sqrt(np.minimum(1, target.power / source.power)).astype(np.float32)
        white = np.fft.rfft2(np.random.default_rng(0).standard_normal(shape))
        noise = np.fft.irfft2(white * np.sqrt(np.maximum(0, target.power - source.power)), shape)
        self.noise = np.tile(noise.astype(np.float32), (2, 2))

    def convert(self, image: Pixels) -> tuple[Pixels, Pixels]:
        """The frame without added noise, and how strong noise is to be at each pixel."""
        smooth, texture = _split(image)
        level, inside = self.table.take(smooth), image > 0
        texture = np.fft.irfft2(np.fft.rfft2(texture) * self.kept, image.shape)
        return _grey(level + texture * (level + _DARK)) * inside, _grey(level + _DARK) * inside

    def add_noise(self, image: Pixels, strength: Pixels, rng: np.random.Generator) -> Pixels:
        (height, width), (y, x) = image.shape, rng.integers(image.shape)
        return _grey(image + strength * self.noise[y : y + height, x : x + width])


def _grey(values: np.ndarray) -> Pixels:
    return values.clip(0, 255).round().astype(np.uint8)


def _split(image: Pixels) -> tuple[Pixels, np.ndarray]:
    """The smoothed grey values, and the texture as a share of them: speckle grows with brightness."""
    blur, inside = ImageFilter.GaussianBlur(_GRAIN * max(image.shape)), image > 0
    grey, cover = (
        np.asarray(Image.fromarray(part).filter(blur), np.float32) for part in (image, inside * np.uint8(255))
    )
    smooth = np.minimum(255 * grey / np.maximum(cover, 1), 255).round()
    return smooth.astype(np.uint8), (image - smooth) / (smooth + _DARK) * inside
