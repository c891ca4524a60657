"""Augmentation of a whole batch at once, on its device: one affine warp, then what other scanners do to grey values."""

import math
from functools import lru_cache
from itertools import product

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from bbrnet.config import Config
from bbrnet.data.frames import Shape

_SPECKLE_GRAINS = (1.25, 2, 2.75)
_SPECKLE_MARGIN = 64


class AugmentSettings(Config):
    """Each is the most that a frame can get. Small changes are likelier than large ones."""

    enabled: bool = True
    zoom: float = Field(1.9, ge=1, le=4)
    aspect: float = Field(1.5, ge=1, le=4)
    rotation: float = Field(20, ge=0, le=180)
    """Degrees."""
    shift: float = Field(0.15, ge=0, le=1)
    """A share of the image's side."""
    gamma: float = Field(2.0, ge=1, le=8)
    gain: float = Field(1.5, ge=1, le=8)
    mirror: float = Field(0.25, ge=0, le=1)
    """The share of frames that are mirrored left to right."""
    speckle: float = Field(0.25, ge=0, le=1)
    """The share of frames that get speckle."""
    blur: float = Field(0.15, ge=0, le=1)
    """The share of frames that are blurred."""


def augment(
    images: Tensor, masks: Tensor, shape: Shape, settings: AugmentSettings, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """From uint8 (N, H, W) images and masks to float (N, 1, H, W) images and uint8 masks of `shape`."""
    images, masks = images[:, None].float(), masks[:, None].float()
    if not settings.enabled:
        return images, functional.interpolate(masks, shape, mode="nearest-exact")[:, 0].to(torch.uint8)
    warps = to_device(_random_warps(len(images), settings, rng), images.device)
    images = functional.grid_sample(images, _grid(warps, images.shape[2:]), align_corners=False)
    masks = functional.grid_sample(masks, _grid(warps, shape), mode="nearest", align_corners=False)
    _blur(images, settings.blur, rng)
    _add_speckle(images, settings.speckle, rng)
    _change_tone(images, settings, rng)
    return images, masks[:, 0].to(torch.uint8)


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy without waiting for a GPU to finish what it has queued."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def _random_warps(count: int, settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
    zoom, aspect, turn, right, down = rng.triangular(-1, 0, 1, (5, count))
    scale, stretch, angle = settings.zoom**zoom, settings.aspect ** (aspect / 2), np.radians(settings.rotation * turn)
    x, y = scale * stretch * np.where(rng.random(count) < settings.mirror, -1, 1), scale / stretch
    rows = [
        [x * np.cos(angle), -y * np.sin(angle), 2 * settings.shift * right],
        [x * np.sin(angle), y * np.cos(angle), 2 * settings.shift * down],
    ]
    return np.array(rows, np.float32).transpose(2, 0, 1)


def _grid(warps: Tensor, shape: tuple[int, ...]) -> Tensor:
    """What `affine_grid` gives, as a sum of rows and columns: several times faster on a CPU."""
    y, x = (torch.linspace(1 / side - 1, 1 - 1 / side, side, device=warps.device) for side in shape)
    along, down, offset = warps[:, :, :, None, None].unbind(2)
    return (along * x + (down * y[:, None] + offset)).permute(0, 2, 3, 1)


def _blur(images: Tensor, share: float, rng: np.random.Generator) -> None:
    shape = images.shape[2:]
    if len(blurred := np.flatnonzero(rng.random(len(images)) < share)):
        rows, coarse = to_device(blurred, images.device), [max(2, int(side / rng.uniform(1.5, 3.5))) for side in shape]
        small = functional.interpolate(images.index_select(0, rows), coarse, mode="bilinear", antialias=True)
        images.index_copy_(0, rows, functional.interpolate(small, shape, mode="bilinear"))


def _add_speckle(images: Tensor, share: float, rng: np.random.Generator) -> None:
    shape = images.shape[2:]
    textures, speckled = _speckle(shape, images.device), np.flatnonzero(rng.random(len(images)) < share)
    windows = rng.integers((len(textures), _SPECKLE_MARGIN, _SPECKLE_MARGIN), size=(len(speckled), 3)).tolist()
    for i, (kind, y, x) in zip(speckled.tolist(), windows, strict=True):
        image = images[i]
        image.addcmul_(image, textures[kind][y : y + shape[0], x : x + shape[1]], value=rng.uniform(0.1, 0.7))


def _change_tone(images: Tensor, settings: AugmentSettings, rng: np.random.Generator) -> None:
    gamma, gain = np.array([[settings.gamma], [settings.gain]]) ** rng.triangular(-1, 0, 1, (2, len(images)))
    # gain * 255 * (grey / 255) ** gamma, by way of exp2, which is several times faster than pow or exp.
    line = np.array([gamma / math.log(2), np.log2(gain * 255 ** (1 - gamma))], np.float32)
    slope, offset = to_device(line, images.device)[:, :, None, None, None]
    images.clamp_(min=1e-6).log_().mul_(slope).add_(offset).exp2_().clamp_(max=255)


@lru_cache(1)
def _speckle(shape: Shape, device: torch.device) -> list[Tensor]:
    """Fields of noise for frames to take a random window of, which costs far less than fresh noise."""
    rng, (height, width) = np.random.default_rng(0), (side + _SPECKLE_MARGIN for side in shape)
    grains = product(_SPECKLE_GRAINS, repeat=2)
    fields = (rng.standard_normal((1, 1, int(height / y), int(width / x)), np.float32) for y, x in grains)
    return [
        functional.interpolate(to_device(field, device), (height, width), mode="bilinear")[0, 0] for field in fields
    ]
