"""Everything that decides what a run learns."""

from typing import Literal

from pydantic import Field

from bbrnet.config import Config
from bbrnet.methods.settings import LossSettings, MemorySettings
from bbrnet.networks.table import NetworkSettings
from bbrnet.training.augment import AugmentSettings
from bbrnet.training.optimizer import OptimizerSettings
from bbrnet.training.schedule import ScheduleSettings


class Settings(Config):
    """The defaults are the `fast` preset."""

    preset: str = "fast"
    method: str = "reliable-bbr"
    seed: int = Field(42, ge=0, lt=2**32)
    precision: Literal["auto", "float32"] = "auto"
    """`auto` trains in bfloat16 where the hardware has it."""
    passes: Literal["shared", "separate"] = "shared"
    """Whether new and replayed frames go through the network together."""
    normalisation: Literal["live", "frozen"] = "live"
    """Whether batch normalisation goes on adapting after the first site."""
    network: NetworkSettings = NetworkSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    augment: AugmentSettings = AugmentSettings()
    loss: LossSettings = LossSettings()
    memory: MemorySettings = MemorySettings()
