"""`bbrnet evaluate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from bbrnet.cli.options import JsonOption, LabelOption, NameOption, VersionOption
from bbrnet.cli.output import mention_waiting, print_json, print_table, say
from bbrnet.errors import InputError

RuleOption = Annotated[
    Literal["textbook", "camus"], Option(help="Simpson's rule as in the textbook, or as in CAMUS's own tables.")
]

_SPLITS = {
    "train": "training patient{}",
    "val": "validation patient{}",
    "test": "test patient{}",
    "all": "patient{} in all",
}
_ECHO = {"ef_percent": "EF (%)", "edv_ml": "EDV (ml)", "esv_ml": "ESV (ml)"}


def evaluate(
    sites: Annotated[list[Path], Argument(metavar="SITE", help="Folders of images with drawn masks.")],
    model: Annotated[Path | None, Option(metavar="DIR", help="The model folder.")] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="Score another tool's masks, not a model.")] = None,
    split: Annotated[
        Literal["train", "val", "test", "all"] | None, Option(help="By default test, or else val.")
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Also score each value of this column.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write per-case CSVs and a Bland-Altman plot.")] = None,
    rule: RuleOption = "textbook",
    version: VersionOption = None,
    name: NameOption = None,
    label: LabelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on sites: Dice, distances and ejection fraction."""
    from bbrnet.data.paths import expanded
    from bbrnet.data.site import Site
    from bbrnet.model import evaluation
    from bbrnet.store.folder import require_outside

    if (model is None) == (masks is None):
        raise InputError("Give either --model DIR, or --masks DIR to score another tool's masks.")
    opened = [Site.open(path, name=name, labels=label or ()) for path in sites]
    if len({evaluation.file_name(site.name).casefold() for site in opened}) < len(opened):
        raise InputError("Two of the sites have the same name. Evaluate them one at a time, or name each in site.toml.")
    waiting: list[int] = []
    if model is not None:
        from bbrnet.model.model import Model

        loaded = Model.open(model).load(version)
        version, waiting = loaded.number, loaded.waiting
        require_outside(loaded.folder, out and expanded(out))
        results = [evaluation.evaluate(loaded, site, split, by=by or (), rule=rule) for site in opened]
        mention_waiting(waiting, version)
    elif masks is not None:
        results = [evaluation.evaluate_masks(masks, site, split, by=by or (), rule=rule) for site in opened]
    files = [str(path) for result in results for path in result.write(out)] if out else []
    summaries = {result.site: result.summary() for result in results}
    if as_json:
        print_json({"version": version, "waiting": waiting, "sites": summaries, "files": files})
        return
    for site, summary in summaries.items():
        _show(site, summary)
    say(f"Wrote {', '.join(files)}" if files else "For each case's scores and any plot, add --out DIR.")


def _show(site: str, summary: dict[str, Any]) -> None:
    trained = summary["trained_on"]
    seen = f", {trained} of them trained on" if trained or (trained == 0 and summary["split"] == "all") else ""
    dice = _with_interval(summary, "dice", 3)
    patients = _SPLITS[summary["split"]].format("" if summary["patients"] == 1 else "s")
    brackets = " Brackets are 95% intervals." if summary["dice_ci"] else ""
    say(f"{site}: Dice {dice} on {summary['patients']} {patients}{seen}.{brackets}")
    print_table(_header(summary["unit"]), _rows(summary))
    for column, groups in summary["by"].items():
        say()
        rows = [
            [value or "(empty)", group["patients"], *row, group["unit"]]
            for value, group in groups.items()
            for row in _rows(group)
        ]
        print_table([column, "Patients", *_header(None), "Unit"], rows)
    if echo := summary["echo"]:
        say()
        _show_echo(echo)
    for note in summary["notes"]:
        say(note)
    say()


def _header(unit: str | None) -> list[str]:
    return ["Structure", "Dice", *(f"{name} ({unit})" if unit else name for name in ("HD95", "Hausdorff", "ASSD"))]


def _rows(summary: dict[str, Any]) -> list[list[str | None]]:
    digits = {"dice": 3, "hd95": 1, "hausdorff": 1, "assd": 2}
    return [
        [name, *(_with_interval(scores, *measure) for measure in digits.items())]
        for name, scores in summary["structures"].items()
    ]


def _with_interval(scores: dict[str, Any], measure: str, digits: int) -> str | None:
    if scores[measure] is None:
        return None
    interval = scores[f"{measure}_ci"]
    return f"{scores[measure]:.{digits}f}" + (
        f" [{interval[0]:.{digits}f}, {interval[1]:.{digits}f}]" if interval else ""
    )


def _show_echo(echo: dict[str, Any]) -> None:
    rows = [
        [
            _ECHO[measure],
            each["patients"],
            f"{each['mae']:.1f}",
            f"{each['bias']:+z.1f}",
            each["limits"] and "{:+z.1f} to {:+z.1f}".format(*each["limits"]),
        ]
        for measure, each in echo["measures"].items()
    ]
    title = f"Against the drawn masks, by the {echo['rule']} rule ({echo['biplane']} of {echo['patients']} biplane):"
    print_table(["Measure", "Patients", "Mean absolute error", "Bias", "Limits of agreement"], rows, title)
