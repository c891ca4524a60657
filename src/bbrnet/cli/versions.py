"""The commands that look at versions and choose between them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bbrnet
from bbrnet.cli.options import JsonOption, ModelOption, VersionOption
from bbrnet.cli.output import print_json, print_table, say


def history(model: ModelOption, json: JsonOption = False) -> None:
    """List the versions, with their verdicts and scores."""
    results = bbrnet.Model.open(model).history()
    if json:
        print_json({"current": results[0].current, "versions": [asdict(result) for result in results]})
        return
    rows = [(r.version, r.status, r.parent, r.site, r.method, r.verdict, r.date) for r in results]
    print_table(("version", "status", "from", "learnt", "method", "verdict", "date"), rows)
    say()
    sites = dict.fromkeys(site for result in results for site in result.sites)
    dice = [(site, *(r.sites[site].after if site in r.sites else None for r in results)) for site in sites]
    print_table(("Dice by version", *(str(result.version) for result in results)), dice)


def use(
    version: Annotated[int, Argument(metavar="VERSION", help="The version to make current.")],
    model: ModelOption,
    json: JsonOption = False,
) -> None:
    """Roll back, or accept a version that did not pass."""
    result = bbrnet.Model.open(model).use(version)
    if json:
        print_json(asdict(result))
    else:
        say(f"The current version is {result.current}. Its verdict: {result.verdict}.")


def report(
    model: ModelOption,
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    version: VersionOption = None,
    images: Annotated[bool, Option(help="Show the worst cases, which are patient images.")] = True,
    json: JsonOption = False,
) -> None:
    """Write a copy of a version's report."""
    from bbrnet.data.paths import expanded
    from bbrnet.data.writers.staging import staged
    from bbrnet.store.folder import require_outside

    if out.suffix.lower() not in (".html", ".htm"):
        raise bbrnet.InputError(f"{out}: this is not the name of a page. Give --out a file name that ends in .html.")
    opened, out = bbrnet.Model.open(model), expanded(out)
    require_outside(opened.folder, out)
    page = opened.report(version, images=images)
    with staged(out.parent) as folder:
        (folder / out.name).write_text(page, encoding="utf-8")
    if json:
        print_json({"report": out})
    else:
        say(f"Report: {out}")


def verify(model: ModelOption, json: JsonOption = False) -> None:
    """Check a model's files against their checksums."""
    bbrnet.Model.open(model).verify()
    if json:
        print_json({"whole": True})
    else:
        say("Every file matches its checksum.")
