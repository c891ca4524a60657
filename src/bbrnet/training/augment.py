"""Augmentation of a whole batch at once, on its device: one affine warp, then what other scanners do to grey values."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from bbrnet.config import Config
from bbrnet.data.frames import Shape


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
    return _imitate_scanners(images, settings, rng), masks[:, 0].to(torch.uint8)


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


def _imitate_scanners(images: Tensor, settings: AugmentSettings, rng: np.random.Generator) -> Tensor:
    shape = images.shape[2:]
    for i in np.flatnonzero(rng.random(len(images)) < settings.blur):
        coarse = [max(2, int(side / rng.uniform(1.5, 3.5))) for side in shape]
        small = functional.interpolate(images[i, None], coarse, mode="bilinear", antialias=True)
        images[i] = functional.interpolate(small, shape, mode="bilinear")[0]
    for i in np.flatnonzero(rng.random(len(images)) < settings.speckle):
        grains = [max(2, int(side / rng.uniform(1, 3))) for side in shape]
        noise = 1 + rng.uniform(0.1, 0.7) * rng.standard_normal((1, 1, *grains), np.float32)
        images[i] *= functional.interpolate(to_device(noise, images.device), shape, mode="bilinear")[0]
    limits = np.array([settings.gamma, settings.gain])[:, None]
    factors = (limits ** rng.triangular(-1, 0, 1, (2, len(images)))).astype(np.float32)
    gamma, gain = to_device(factors, images.device)[:, :, None, None, None]
    return images.div_(255).clamp_(min=1e-6).log_().mul_(gamma).exp_().mul_(255 * gain).clamp_(max=255)
