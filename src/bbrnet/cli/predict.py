"""`bbrnet predict`."""

import sys
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from bbrnet.cli.evaluate import RuleOption
from bbrnet.cli.options import JsonOption, ModelOption, VersionOption
from bbrnet.cli.output import mention_waiting, print_json, print_table, say
from bbrnet.progress import plain

if TYPE_CHECKING:
    from bbrnet.model.file_prediction import Results

_MOST_SHOWN = 10


def predict(
    inputs: Annotated[list[Path], Argument(metavar="INPUT", help="Pictures, clips, volumes, DICOM, or folders.")],
    model: ModelOption,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")],
    overlay: Annotated[bool, Option("--overlay", help="Also draw each frame's labels over it.")] = False,
    video: Annotated[bool, Option("--video", help="Also write each clip's overlays as an MP4.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Also write each structure's probability.")] = False,
    spacing: Annotated[
        tuple[float, float] | None, Option(metavar="Y X", help="Millimetres a pixel, for areas and volumes.")
    ] = None,
    stacks: Annotated[
        Literal["clips", "volumes"] | None, Option(help="What stacks of frames are. ED and ES are sought in clips.")
    ] = None,
    rule: RuleOption = "textbook",
    version: VersionOption = None,
    as_json: JsonOption = False,
) -> None:
    """Segment images, and write each one's labels in its own format and geometry."""
    from bbrnet.model.file_prediction import Options, predict_files
    from bbrnet.model.model import Model

    options = Options(overlay, video, probabilities, spacing, stacks, rule)
    loaded = Model.open(model).load(version)
    results = predict_files(loaded, inputs, out, options)
    mention_waiting(loaded.waiting, loaded.number)
    if as_json:
        print_json(results.summary() | {"waiting": loaded.waiting})
    elif results.files:
        _show(results, out)
    for problem in results.problems:
        print(f"Error: {plain(problem)}", file=sys.stderr)
    if results.problems:
        print(f"{len(results.problems)} failed, and {len(results.files)} were done.", file=sys.stderr)
        raise Exit(2)


def _show(results: "Results", out: Path) -> None:
    files = {name: each.frames for name, each in results.files.items()}
    least_sure = sorted(files, key=lambda name: fmean(files[name].confidence))[:_MOST_SHOWN]
    rows = [[n, len(files[n].confidence), fmean(files[n].confidence), sum(files[n].unfamiliar)] for n in least_sure]
    title = f"The {_MOST_SHOWN} least confident of {len(files)} files:" if len(files) > _MOST_SHOWN else None
    print_table(["File", "Frames", "Confidence", "Unfamiliar frames"], rows, title)
    if results.exams:
        say()
        _show_exams(results.exams)
    flags = [flag for findings in files.values() for flag in findings.unfamiliar]
    say()
    if any(flags):
        say(
            f"{sum(flags)} of {len(flags)} frames are unlike any site that the model has learnt: check their outlines. "
            "If such frames are usual here, draw some and run `bbrnet update`."
        )
    say(f"Version {results.version} wrote its results to {out}. Research use only.")


def _show_exams(exams: list[dict]) -> None:
    rows = [
        [
            exam["files"][0] + (f" and {len(exam['files']) - 1} more" if len(exam["files"]) > 1 else ""),
            "biplane" if exam["planes"] == 2 else "single",
            *(None if exam[key] is None else f"{exam[key]:.0f}" for key in ("ef_percent", "edv_ml", "esv_ml")),
            "yes" if exam["unfamiliar"] else "no",
        ]
        for exam in exams[:_MOST_SHOWN]
    ]
    title = f"The first {_MOST_SHOWN} of {len(exams)} exams:" if len(exams) > _MOST_SHOWN else None
    print_table(["Exam", "Planes", "EF (%)", "EDV (ml)", "ESV (ml)", "Unfamiliar"], rows, title)
