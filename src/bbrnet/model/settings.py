"""The settings of a model: those of training, and those of witnesses, verdict and report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from pydantic import ValidationError

from bbrnet.config import Config
from bbrnet.errors import InputError
from bbrnet.model.verdict import VerdictSettings
from bbrnet.model.witnesses import WitnessSettings
from bbrnet.store.folder import Folder
from bbrnet.store.records import Version
from bbrnet.training.presets import explain, resolve
from bbrnet.training.settings import Settings


class ReportSettings(Config):
    images: bool = True
    """Whether the report shows the worst witness frames."""


class ModelSettings(Settings):
    witness: WitnessSettings = WitnessSettings()
    verdict: VerdictSettings = VerdictSettings()
    report: ReportSettings = ReportSettings()


class Choices(TypedDict, total=False):
    """What a user asks for. The rest comes from the preset or, in an update, from the parent version."""

    preset: str | None
    method: str | None
    memory: int | None
    seed: int | None
    minutes: float | None
    config: Path | None
    overrides: Sequence[str] | Mapping[str, Any]


def inherit(parent: ModelSettings, choices: Choices) -> ModelSettings:
    """The settings of an update. A length overrules the parent's `minutes`, so a timed run can be repeated."""
    untimed = parent.model_copy(update={"schedule": parent.schedule.model_copy(update={"minutes": None})})
    settings = resolve(ModelSettings, untimed, **choices)
    old, new = parent.schedule, settings.schedule
    if (new.steps, new.update_steps, new.epochs) != (old.steps, old.update_steps, old.epochs):
        return settings
    return resolve(ModelSettings, parent, **choices)


def stored_settings(folder: Folder, version: Version) -> ModelSettings:
    """The settings that a version was made with."""
    try:
        return ModelSettings.model_validate(version.training.settings)
    except ValidationError as error:
        raise InputError(
            f"{folder.record_path(version.number)} has settings that this bbrnet does not know ({explain(error)}). "
            f"Use bbrnet {version.training.libraries.get('bbrnet')}, which wrote it, or a later one."
        ) from error
