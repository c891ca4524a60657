"""Presets, and how a preset, a file and single values combine into settings."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from bbrnet.data.paths import expanded
from bbrnet.errors import InputError
from bbrnet.methods.table import find_method
from bbrnet.training.settings import Settings

S = TypeVar("S", bound=Settings)

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "accurate": {
        "network": {"size": 224, "widths": (32, 64, 96, 128), "unfold": 4},
        "schedule": {"steps": 2500},
        "optimizer": {"learning_rate": 1.4e-2},
    },
    # Table 2 and Algorithm 1.
    "paper": {
        "method": "bbr",
        "passes": "separate",
        "normalisation": "live",
        "network": {"kind": "paper", "size": 256, "widths": (64, 128, 256, 512, 1024)},
        "schedule": {"batch": 8, "epochs": 20, "patience": 8, "warmup": 0, "decay": False, "update_rate": 1.0},
        "optimizer": {"kind": "adam", "learning_rate": 1e-4, "weight_decay": 1e-5, "momentum": 0.9},
        "augment": {"enabled": False},
        "loss": {"boundary": 0.3, "replay": 0.7, "undrawn": "background", "dice": "batch"},
        "memory": {"batch": 4},
    },
}


def resolve(
    cls: type[S],
    base: S | None = None,
    *,
    preset: str | None = None,
    method: str | None = None,
    memory: int | None = None,
    seed: int | None = None,
    minutes: float | None = None,
    config: Path | None = None,
    overrides: Sequence[str] | Mapping[str, Any] = (),
) -> S:
    """Later wins: `base`, a preset other than its own, the `config` file, `overrides`, the named arguments."""
    named = {"preset": preset, "method": method, "memory.frames": memory, "seed": seed, "schedule.minutes": minutes}
    overrides = [overrides] if isinstance(overrides, str) else overrides
    asked = merge(
        read_toml(config) if config else {},
        overrides if isinstance(overrides, Mapping) else dict(map(_parse_override, overrides)),
        {key: value for key, value in named.items() if value is not None},
    )
    values = base.model_dump() if base else {}
    name = asked.get("preset", values.get("preset", "fast"))
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from: {', '.join(PRESETS)}.")
    if base is None:
        values = PRESETS[name]
    elif name != base.preset:
        # Undo what the old preset chose, and keep what the user did.
        values = merge(_without(values, PRESETS.get(base.preset, {})), PRESETS[name])
    try:
        settings = cls.model_validate(merge(values, asked))
    except ValidationError as error:
        raise InputError(f"Bad settings{f' (with {config})' if config else ''}: {explain(error)}") from None
    find_method(settings.method)
    for key in ("steps", "update_steps"):
        if settings.schedule.epochs and asked.get("schedule", {}).get(key):
            raise InputError(
                f"schedule.{key} would be ignored, since schedule.epochs is {settings.schedule.epochs}. "
                "To count in steps, also set schedule.epochs=0."
            )
    return settings


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested tables, later ones winning. A dotted key names a nested value."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for dotted, given in layer.items():
            key, _, rest = dotted.partition(".")
            value = {rest: given} if rest else given
            if isinstance(value, Mapping):
                value = merge(merged[key] if isinstance(merged.get(key), dict) else {}, value)
            merged[key] = value
    return merged


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(expanded(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 TOML: {error}") from None


def explain(error: ValidationError) -> str:
    causes = (
        (".".join(map(str, item["loc"])), "no such setting" if item["type"] == "extra_forbidden" else item["msg"])
        for item in error.errors()
    )
    return "; ".join(f"{key}: {cause}" if key else cause for key, cause in causes)


def _without(values: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without(value, keys[key]) if key in keys else value
        for key, value in values.items()
        if key not in keys or isinstance(keys[key], Mapping)
    }


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write KEY=VALUE, such as schedule.steps=500.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()
