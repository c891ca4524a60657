"""The settings of the memory and of the loss. The paper's symbols are given where it has them."""

from typing import Literal

from pydantic import Field

from bbrnet.config import Config


class MemorySettings(Config):
    frames: int = Field(800, ge=0, le=100_000)
    """K: replay frames, over all sites."""
    batch: int = Field(16, ge=1, le=1024)
    """Replay frames in each step."""
    class_weight: float = Field(0.4, ge=0)
    """Alpha in Eq. 13."""
    boundary_weight: float = Field(0.6, ge=0)
    """Beta in Eq. 13."""
    exponent: float = Field(1.0, ge=0, le=20)
    """Priorities are raised to this power in Eq. 15."""
    corruption: int = Field(0, ge=0, le=64)
    """Section 5.8: spoil stored masks by up to this many pixels at 256x256."""


class LossSettings(Config):
    boundary: float = Field(1.0, ge=0)
    """Lambda b in Eq. 21."""
    replay: float = Field(0.7, ge=0)
    """Lambda r in Eq. 21."""
    undrawn: Literal["unknown", "background"] = "unknown"
    """What a structure is where a site does not draw it."""
    dice: Literal["frame", "batch"] = "frame"
    """What the sums of Eq. 18 run over."""
    ewc: float = Field(1e3, ge=0)
    lwf: float = Field(1.0, ge=0)
    der: float = Field(0.3, ge=0)
    """The weights of those three methods' penalties."""
    teacher: float = Field(1.5, ge=0)
    """How firmly `reliable-bbr` follows the previous version on replayed frames and undrawn structures."""
