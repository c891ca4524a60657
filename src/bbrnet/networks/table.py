"""Networks by name. Add an entry to `NETWORKS` to register one."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import torch
from pydantic import Field, model_validator

from bbrnet.config import Config
from bbrnet.errors import InputError
from bbrnet.networks.base import Network
from bbrnet.networks.unet import LeanUNet, PaperUNet


class NetworkSettings(Config):
    kind: str = "lean"
    size: int = Field(160, ge=16, le=2048)
    """Frames are resized to a square of this side."""
    widths: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field((32, 48, 64, 96), min_length=2, max_length=8)
    depth: int = Field(2, ge=0, le=8)
    """Residual convolutions at each level of the lean encoder."""
    fold: int = Field(4, ge=1, le=16)
    """The side of the squares of pixels that the lean network folds into channels."""
    unfold: int = Field(1, ge=1, le=16)
    """The side of the square of outputs for each of those. Equal to `fold`, it gives full resolution."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """For networks other than ours."""

    @model_validator(mode="after")
    def _size_fits_the_levels(self) -> Self:
        halvings = 2 ** (len(self.widths) - 1)
        step, deepest = {"lean": (self.fold, self.fold * halvings), "paper": (halvings, halvings)}.get(
            self.kind, (1, 1)
        )
        if self.size % step or self.size <= deepest:
            raise ValueError(f"size must be a multiple of {step}, and over {deepest}, for these widths")
        return self


def _adopted(settings: NetworkSettings, structures: tuple[str, ...]) -> Network:
    from bbrnet.networks.adopted import Adopted

    return Adopted(settings, structures)


NETWORKS: dict[str, Callable[[NetworkSettings, tuple[str, ...]], Network]] = {
    "lean": lambda s, structures: LeanUNet(structures, (s.size, s.size), s.widths, s.depth, s.fold, s.unfold),
    "paper": lambda s, structures: PaperUNet(structures, (s.size, s.size), s.widths),
    "adopted": _adopted,
}


def build_network(settings: NetworkSettings, structures: tuple[str, ...]) -> Network:
    if settings.kind not in NETWORKS:
        raise InputError(f"No network is registered as {settings.kind!r}. Choose from: {', '.join(NETWORKS)}.")
    with torch.random.fork_rng([]):  # The weights follow the caller's random numbers, but do not use them up.
        return NETWORKS[settings.kind](settings, structures)
