"""`bbrnet study` and `bbrnet demo`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from bbrnet.cli.options import JsonOption
from bbrnet.cli.output import print_json, print_table, say

SOME_RUNS_FAILED = 1


def study(
    context: Context,
    file: Annotated[Path, Argument(metavar="STUDY.toml", help="The methods, orders, seeds and sites.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the runs are kept and the report is written.")],
    json: JsonOption = False,
) -> None:
    """Run a grid of methods, orders and seeds, and report on it.

    The same command resumes. Exit 1: some runs failed, and the others are reported.
    """
    from bbrnet.study.comparison import blocks_of
    from bbrnet.study.output import run_row, study_notes, write_results
    from bbrnet.study.runner import run_study
    from bbrnet.study.tables import methods_table

    result = run_study(file, out, context.find_root().params["plugin"] or ())
    report = write_results(result)
    if json:
        runs = [run_row(run) for run in result.runs]
        print_json({"runs": runs, "failures": result.failures, "trained": result.trained, "report": report})
    else:
        for block in blocks_of(result.runs):
            table = methods_table(block, result.spec.baseline)
            print_table(table.header, table.rows, table.title)
            say()
        for note in study_notes(result):
            say(note)
        for run, cause in result.failures.items():
            say(f"Failed: {run}: {cause.strip().splitlines()[-1]}")
        say(f"Report: {report}")
    if result.failures:
        raise Exit(SOME_RUNS_FAILED)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="For the phantoms, the model and the picture.")] = Path(
        "bbrnet-demo"
    ),
    json: JsonOption = False,
) -> None:
    """See fine-tuning forget a scanner, and replay keep it. Needs no data."""
    from bbrnet.study.demo import run_demo

    result = run_demo(out)
    if json:
        print_json(asdict(result))
        return
    learnt = next(iter(result.dice.values()))["scanner-a"]
    rows = [(name, *dice.values(), learnt - dice["scanner-a"]) for name, dice in result.dice.items()]
    print_table(("model", "scanner-a", "scanner-b", "forgetting"), rows, "Dice on test phantoms")
    say()
    say(f"Picture: {result.picture}")
    say(f"Next, try: bbrnet history --model {out / 'model'}")
