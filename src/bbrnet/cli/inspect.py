"""`bbrnet inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bbrnet.cli.options import CacheOption, JsonOption, LabelOption, NameOption, SiteArgument, VersionOption
from bbrnet.cli.output import print_json, print_table, say
from bbrnet.errors import InputError

if TYPE_CHECKING:
    from bbrnet.data.census import Inspection

_MOST_SIZES, _MOST_DOUBTFUL = 4, 10


def inspect(
    site: SiteArgument,
    model: Annotated[Path | None, Option(metavar="DIR", help="Also rate each mask by this model's agreement.")] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE.png", help="Write a contact sheet of overlays.")] = None,
    doubtful: Annotated[
        Path | None, Option(metavar="FILE.png", help="With --model, write the least reliable masks beside its own.")
    ] = None,
    version: VersionOption = None,
    name: NameOption = None,
    label: LabelOption = None,
    cache: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a site, and list everything that is wrong with it."""
    from bbrnet.data.census import Inspection
    from bbrnet.data.problems import FileError, refuse
    from bbrnet.data.site import Site
    from bbrnet.model.inspection import inspect_site

    if model is None and (doubtful or version is not None):
        raise InputError("--doubtful and --version need a model to compare with. Add --model DIR.")
    try:
        opened = Site.open(site, name=name, labels=label or (), cache=cache)
    except FileError as error:
        if as_json:
            print_json(Inspection(name or site.name, problems=[error.problem]).to_json())
        raise
    if model is None:
        result = inspect_site(opened, sheet=sheet)
    else:
        from bbrnet.model.model import Model

        result = Model.open(model).inspect(opened, version=version, sheet=sheet, doubtful=doubtful)
    if as_json:
        print_json(result.to_json())
    else:
        _show(result)
    if result.failed and as_json:
        refuse(result.site, result.problems)
    if result.failed:
        raise InputError(f"{site} cannot be used until its problems are mended. The first is {result.failed[0]}")


def _show(result: "Inspection") -> None:
    counts = f"{result.patients} patients, {result.cases} cases, {len(result.frames)} frames"
    say(f"{result.site} ({result.layout}): {counts}\n")
    print_table(["Split", "Patients", "Cases", "Frames"], [[split, *n.values()] for split, n in result.splits.items()])
    say()
    rows = [[name, ", ".join(result.labels[name]) or "any", pixels] for name, pixels in result.pixels.items()]
    print_table(["Structure", "Mask value", "Pixels"], rows)
    sizes = [f"{x}x{y} ({n})" for (y, x), n in result.sizes.most_common()]
    spacings = [
        f"{s[1]:.4g} x {s[0]:.4g} mm ({n})" if s else f"unknown ({n})" for s, n in result.spacings.most_common()
    ]
    say(f"\nWidth x height (frames): {_first(sizes)}\nPixel spacing (frames): {_first(spacings)}")
    if result.reliability:
        say()
        lowest = sorted(result.reliability.items(), key=lambda item: item[1])[:_MOST_DOUBTFUL]
        print_table(["Case", "Reliability"], lowest, "The least reliable masks. See them with --doubtful FILE.png.")
    for note in result.notes:
        say(f"\n{note}")
    say("\nProblems:" if result.problems else "\nNo problems.")
    for problem in result.problems:
        say(f"  {problem}")


def _first(items: list[str]) -> str:
    from bbrnet.data.case import some

    return some(items, _MOST_SIZES) or "none"
