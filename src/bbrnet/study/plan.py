"""Runs as chains of stages. A stage is named by all that decides its weights, so equal stages train once."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bbrnet.methods import parts
from bbrnet.methods.table import Method, find_method
from bbrnet.study.sites import StudySite
from bbrnet.study.spec import JOINT, Run
from bbrnet.training.schedule import demand_by_name
from bbrnet.training.settings import Settings

_DECIDING_CODE = ("methods/*.py", "networks/*.py", "training/*.py", "metrics/dice.py", "study/job.py")
# What has no bearing on the first site's weights.
_LATER_PARTS = {"keep", "penalty", "consolidate", "blend"}
_LATER_SETTINGS: dict[str, Any] = {
    "passes": True,
    "normalisation": True,
    "memory": True,
    "schedule": {"update_steps", "update_rate"},
    "loss": {"replay", "ewc", "lwf", "der", "teacher"},
}


@dataclass(frozen=True)
class PlannedStage:
    key: str
    sites: tuple[str, ...]
    """One site, or all of them in joint training."""
    settings: Settings
    steps: int
    earlier: tuple["PlannedStage", ...]


def plan_run(run: Run, sites: dict[str, StudySite], origins: dict[str, str]) -> tuple[PlannedStage, ...]:
    """The stages of a run, in order. `origins` maps what plug-ins registered to a hash of their code."""
    stages = list[PlannedStage]()
    for group, settings, steps in _budgets(run, sites):
        chosen, first = [sites[name] for name in group], not stages
        code = dict(_describe(find_method(settings.method), settings.method, origins, first, chosen[0].balanced))
        # A plug-in's parts may read any setting.
        unused = _LATER_SETTINGS if first and not set(origins.values()) & set(code.values()) else {}
        if unused and len(group) == 1:
            unused = unused | {"loss": unused["loss"] | {"undrawn"}}  # A lone first site draws all there is.
        identity = {
            "versions": [version("bbrnet"), _own_code(), version("torch")],
            "parent": stages[-1].key if stages else None,
            "data": [site.learnt for site in chosen],
            "settings": settings.model_dump(mode="json", exclude={"method": True, "preset": True, **unused}),
            "code": code,
            "network": origins.get(settings.network.kind),
        }
        key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]
        stages.append(PlannedStage(key, group, settings, steps, tuple(stages)))
    return tuple(stages)


def _budgets(run: Run, sites: dict[str, StudySite]) -> list[tuple[tuple[str, ...], Settings, int]]:
    """Each stage's sites, settings and steps. Steps follow from the sites alone, so every method gets the same."""
    known, budgets = set[str](), list[tuple[tuple[str, ...], Settings, int]]()
    for name in run.order:
        site = sites[name]
        steps = run.settings.schedule.length(site.frames["train"], demand_by_name(known, site.structures))
        budgets.append(((name,), _with_schedule(run.settings, update_steps=steps), steps))
        known.update(site.structures)
    if run.method != JOINT:
        return budgets
    steps = sum(budget[2] for budget in budgets)
    return [(tuple(sorted(run.order)), _with_schedule(run.settings, steps=steps), steps)]


def _with_schedule(settings: Settings, **values: int) -> Settings:
    return settings.model_copy(update={"schedule": settings.schedule.model_copy(update=values)})


@cache
def _own_code() -> str:
    """A hash of the code that trains and scores, since a checkout's version number stays the same through edits."""
    package = Path(__file__).parents[1]
    paths = [path for name in _DECIDING_CODE for path in sorted(package.glob(name))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _describe(
    method: Method, name: str, origins: dict[str, str], first: bool, balanced: bool
) -> Iterator[tuple[str, str | None]]:
    """Our parts go by their names; a plug-in's by the method's name and the file's hash."""
    for role in (field.name for field in fields(method) if not (first and field.name in _LATER_PARTS)):
        part = getattr(method, role)
        if role == "sampler" and part is parts.weighted and balanced:
            part = parts.uniform
        home = f"{getattr(part, '__module__', '')}.{getattr(part, '__qualname__', '<locals>')}"
        if isinstance(part, int | float):
            if part:
                yield role, str(part)
        elif part is None or (home.startswith("bbrnet.") and "<" not in home):
            yield role, part and home
        else:
            yield f"{role} of {name}", origins.get(name)
