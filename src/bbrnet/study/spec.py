"""The study file, and the runs that it asks for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from bbrnet.config import Config
from bbrnet.data.paths import expanded
from bbrnet.errors import InputError
from bbrnet.training.presets import explain, merge, read_toml, resolve
from bbrnet.training.settings import Settings

JOINT = "joint"
MAX_RUNS = 20_000


class SiteSpec(Config):
    """A folder, with the arguments of `Site.open`; or the scanner of a phantom site."""

    path: Path | None = None
    labels: dict[str, Any] = Field(default_factory=dict)
    folders: tuple[str, ...] = ()
    repeats: bool = False
    phantom: Literal["a", "b"] | None = None
    patients: int = Field(40, ge=5, le=10_000)
    """Of a phantom site."""
    validation: tuple[Literal["val", "test"], ...] = ("val",)
    """The site's own splits that serve as validation patients."""


class Grid(Config):
    """Methods by orders by seeds by axes. What a grid leaves out, it takes from the top of the file."""

    methods: tuple[str, ...] = ()
    orders: tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...] = ()
    seeds: tuple[int, ...] = ()
    settings: dict[str, Any] = Field(default_factory=dict)
    axes: dict[str, Any] = Field(default_factory=dict)


class Executor(Config):
    kind: Literal["local", "slurm"] = "local"
    workers: int | None = Field(None, ge=1)
    """Stages that train at once. By default, one for each core, or for each GPU."""
    slurm: dict[str, Any] = Field(default_factory=dict)
    """Passed to submitit's `update_parameters`."""


class Published(Config):
    """Figures to show beside a method's: each site's final Dice, in the order's order, and the forgetting."""

    source: str
    method: str
    order: tuple[str, ...]
    dice: tuple[float, ...]
    forgetting: float | None = None
    grid: str = "main"
    axes: dict[str, Any] = Field(default_factory=dict)

    @field_validator("axes")
    @classmethod
    def _dotted(cls, axes: dict[str, Any]) -> dict[str, Any]:
        return dict(_flatten(axes))

    @model_validator(mode="after")
    def _one_dice_a_site(self) -> Self:
        if len(self.dice) != len(self.order):
            raise ValueError("dice needs one figure for each site of the order")
        return self


class StudySpec(Grid):
    title: str = "Study"
    notes: tuple[str, ...] = ()
    sites: dict[str, Annotated[SiteSpec, BeforeValidator(lambda v: {"path": v} if isinstance(v, str) else v)]]
    also_score: tuple[str, ...] = ()
    """Sites that are scored after every stage, besides those of the order."""
    split: Literal["val", "test"] = "test"
    baseline: str = "replay"
    pictures: bool = True
    """Whether the report shows cases, which are patient images."""
    plugins: tuple[Path, ...] = ()
    cache: Path | None = None
    grids: dict[str, Grid] = Field(default_factory=dict)
    executor: Executor = Executor()
    published: tuple[Published, ...] = ()
    published_counts: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    grid: str
    method: str
    order: tuple[str, ...]
    axes: dict[str, Any]
    settings: Settings

    def __str__(self) -> str:
        values = "".join(f", {key}={value}" for key, value in self.axes.items())
        return f"{self.grid}: {self.method}, {' then '.join(self.order)}, seed {self.settings.seed}{values}"


def read_spec(path: Path) -> StudySpec:
    """Read a study file. Paths in it start from its own folder."""
    try:
        spec = StudySpec.model_validate(read_toml(path))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None

    def located(given: Path | None) -> Path | None:
        return given and expanded(path).absolute().parent / given.expanduser()

    for name, site in spec.sites.items():
        if (site.path is None) == (site.phantom is None):
            raise InputError(f"{path}: give the site {name} either a path or a phantom.")
    sites = {name: site.model_copy(update={"path": located(site.path)}) for name, site in spec.sites.items()}
    plugins = tuple(map(located, spec.plugins))
    return spec.model_copy(update={"sites": sites, "plugins": plugins, "cache": located(spec.cache)})


def list_runs(spec: StudySpec, path: Path) -> list[Run]:
    """Every run of every grid. Plug-ins must be loaded first."""
    try:
        if "main" in spec.grids:
            raise InputError("the top of the file is the grid 'main', so give [grids.main] another name.")
        grids = {"main": Grid(axes=spec.axes)} if spec.methods and spec.orders else {}
        runs = [run for name, grid in (grids | spec.grids).items() for run in _runs_of(spec, name, grid)]
        if not runs:
            raise InputError('name some methods and orders, such as methods = ["replay"] and orders = [["a", "b"]].')
        if "baseline" in spec.model_fields_set and all(run.method != spec.baseline for run in runs):
            raise InputError(f"the baseline {spec.baseline} is not among the methods.")
        if unknown := {name for run in runs for name in (*run.order, *spec.also_score)} - spec.sites.keys():
            raise InputError(f"[sites] does not list {', '.join(sorted(unknown))}.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return runs


def _runs_of(spec: StudySpec, name: str, grid: Grid) -> Iterator[Run]:
    axes = {key: _values(key, given) for key, given in _flatten(grid.axes)}
    lists: list[tuple[Any, ...]] = [
        grid.methods or spec.methods,
        grid.orders or spec.orders,
        grid.seeds or spec.seeds or (42,),
    ]
    if math.prod(map(len, [*lists, *axes.values()])) > MAX_RUNS:
        raise InputError(f"the grid {name} has more than {MAX_RUNS:,} runs. Split the study.")
    for method, order, seed, *values in product(*map(dict.fromkeys, lists), *axes.values()):
        if len(set(order)) < len(order):
            raise InputError(f"the order {list(order)} names a site twice.")
        point = dict(zip(axes, values, strict=True))
        overrides = merge(spec.settings, grid.settings, point)
        if fixed := overrides.keys() & {"method", "seed"}:
            raise InputError(f"list {' and '.join(f'{key}s' for key in fixed)} at the top, not as settings or axes.")
        settings = resolve(Settings, method="finetune" if method == JOINT else method, seed=seed, overrides=overrides)
        if settings.schedule.minutes:
            raise InputError("a study gives every method the same steps, so it cannot set schedule.minutes.")
        yield Run(name, method, order, point, settings)


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _values(axis: str, given: Any) -> list[Any]:
    if not (isinstance(given, list) and given):
        raise InputError(f"the axis {axis} must be a list of values.")
    return [value for i, value in enumerate(given) if value not in given[:i]]
