"""The commands that make a version or add to its verdict."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

import bbrnet
from bbrnet.cli.options import CacheOption, JsonOption, LabelOption, ModelOption, NameOption, SiteArgument
from bbrnet.cli.output import print_json, print_table, say
from bbrnet.training.distributed import is_writer

if TYPE_CHECKING:
    from bbrnet.model.results import Result

NOT_PASSED = 3

Preset = Annotated[str | None, Option(metavar="NAME", help="Network and schedule: fast (default), accurate or paper.")]
Method = Annotated[str | None, Option(metavar="NAME", help="How forgetting is fought.")]
Memory = Annotated[int | None, Option(metavar="FRAMES", help="Replay frames kept, over all sites. Default: 800.")]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same weights on the same machine.")]
Minutes = Annotated[float | None, Option(metavar="M", help="Fit the whole command into this time.")]
ConfigFile = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Can be repeated.")]


def train(
    context: Context,
    site: SiteArgument,
    model: ModelOption,
    preset: Preset = None,
    method: Method = None,
    memory: Memory = None,
    seed: Seed = None,
    minutes: Minutes = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    name: NameOption = None,
    label: LabelOption = None,
    cache: CacheOption = None,
    json: JsonOption = False,
) -> None:
    """Make a new model from its first site."""
    trained = bbrnet.Model.train(
        bbrnet.Site.open(site, name=name, labels=label or (), cache=cache),
        model,
        started=context.obj,
        preset=preset,
        method=method,
        memory=memory,
        seed=seed,
        minutes=minutes,
        config=config,
        overrides=overrides or (),
    )
    _finish(trained.result(1), json)


def update(
    context: Context,
    site: SiteArgument,
    model: ModelOption,
    start: Annotated[int | None, Option("--from", metavar="VERSION", help="Build on this version.")] = None,
    extend: Annotated[bool, Option("--extend", help="This is more data from a site that the model knows.")] = False,
    add: Annotated[bool, Option("--add-structures", help="All of this site's structures are new ones.")] = False,
    preset: Preset = None,
    method: Method = None,
    memory: Memory = None,
    seed: Seed = None,
    minutes: Minutes = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    name: NameOption = None,
    label: LabelOption = None,
    cache: CacheOption = None,
    json: JsonOption = False,
) -> None:
    """Learn another site, and judge what was forgotten.

    Settings default to those that the model was made with. Exit 3: the new version did not pass and is not current.
    """
    result = bbrnet.Model.open(model).update(
        bbrnet.Site.open(site, name=name, labels=label or (), cache=cache),
        from_version=start,
        extend=extend,
        add_structures=add,
        started=context.obj,
        preset=preset,
        method=method,
        memory=memory,
        seed=seed,
        minutes=minutes,
        config=config,
        overrides=overrides or (),
    )
    _finish(result, json, result.verdict == "pass" or result.status in ("current", "earlier"))


def adopt(
    site: SiteArgument,
    model: ModelOption,
    weights: Annotated[Path, Option(metavar="FILE", help="A state dict: .pt, .pth, .ckpt or .safetensors.")],
    config: Annotated[Path, Option(metavar="FILE", help="TOML: the network's arguments, preprocessing and labels.")],
    method: Method = None,
    memory: Memory = None,
    seed: Seed = None,
    overrides: Overrides = None,
    name: NameOption = None,
    label: LabelOption = None,
    cache: CacheOption = None,
    json: JsonOption = False,
) -> None:
    """Make a model from your own trained network."""
    opened = bbrnet.Site.open(site, name=name, labels=label or (), cache=cache)
    adopted = bbrnet.Model.adopt(
        opened,
        model,
        weights=weights,
        config=config,
        method=method,
        memory=memory,
        seed=seed,
        overrides=overrides or (),
    )
    _finish(adopted.result(1), json)


def check(
    site: SiteArgument,
    model: ModelOption,
    version: Annotated[int, Option(metavar="N", help="The version to score.")],
    name: NameOption = None,
    label: LabelOption = None,
    json: JsonOption = False,
) -> None:
    """Add one site's own scores to a version's verdict.

    No image reaches the model folder. Exit 3: the version has not passed.
    """
    result = bbrnet.Model.open(model).check(bbrnet.Site.open(site, name=name, labels=label or ()), version)
    _finish(result, json, result.verdict == "pass")


def _finish(result: Result, json: bool, passed: bool = True) -> None:
    # Under torchrun the first process to fail stops the others, so only the one that prints may fail.
    if not is_writer():
        return
    if json:
        print_json(asdict(result))
    else:
        _print(result)
    if not passed:
        raise Exit(NOT_PASSED)


def _print(result: Result) -> None:
    rows = [(name, s.source, s.patients, s.before, s.after, s.forgetting) for name, s in result.sites.items()]
    print_table(("site", "scored on", "patients", "Dice before", "Dice after", "forgetting"), rows)
    say()
    verdict = f" Verdict: {result.verdict}." if result.parent else ""
    made = f"learnt {result.site} in {result.steps} steps" if result.steps else f"was adopted with {result.site}"
    say(f"Version {result.version} {made}.{verdict}")
    for reason in result.reasons:
        say(f"  {reason}")
    say(f"The current version is {result.current}.")
    if result.status == "waiting":
        say(f"`bbrnet use {result.version}` accepts the new version; `bbrnet use {result.current}` turns it down.")
    say(f"Report: {result.report}")
