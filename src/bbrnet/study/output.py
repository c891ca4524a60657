"""Write a study's results: CSV, Markdown, LaTeX, figures and one page."""

from collections.abc import Iterator
from pathlib import Path

from bbrnet.data.writers.table import write_csv
from bbrnet.metrics.dice import mean_per_structure
from bbrnet.report.study_page import study_page
from bbrnet.store.files import writing_to
from bbrnet.study.comparison import blocks_of
from bbrnet.study.figures import all_figures, clear_figures
from bbrnet.study.results import RunResult, StudyResult
from bbrnet.study.tables import all_tables


def write_results(study: StudyResult) -> Path:
    """Replace the results in the study's folder, and return the page's path."""
    blocks, out = blocks_of(study.runs), study.out
    tables = list(all_tables(study, blocks))
    with writing_to(out):
        clear_figures(out / "figures")
        figures = list(all_figures(study, blocks, out / "figures"))
        write_csv(out / "runs.csv", [run_row(run) for run in study.runs])
        write_csv(out / "patients.csv", [row for run in study.runs for row in _patient_rows(run)])
        (out / "tables.md").write_text("\n".join(table.markdown() for table in tables), "utf-8")
        (out / "tables.tex").write_text("\n".join(table.latex() for table in tables), "utf-8")
        page = study_page(study.spec.title, list(study_notes(study)), tables, figures, study.failures)
        (out / "report.html").write_text(page, "utf-8")
    return out / "report.html"


def study_notes(study: StudyResult) -> Iterator[str]:
    yield from study.spec.notes
    learnt = {name for run in study.runs for name in run.run.order}
    if balanced := [name for name, site in study.sites.items() if site.balanced and name in learnt]:
        yield (
            f"Every training frame of {' and '.join(balanced)} holds the same classes. There the weighted sampler is "
            "uniform, and the class score cannot tell frames apart."
        )
    for name, site in study.sites.items():
        if site.split != study.spec.split:
            yield f"{name} has no {study.spec.split} patients, so it is scored on its validation patients."
        yield from (f"{name}: {note}" for note in site.site.notes)
    if study.spec.pictures:
        yield "The report holds patient images. Set pictures = false in the study file to leave them out."


def run_row(result: RunResult) -> dict[str, object]:
    """One run's final figures."""
    row = _identity(result) | {"forgetting": result.mean_forgetting, "forward_transfer": result.forward_transfer}
    for site, scores in result.scores[-1].items():
        row[f"{site}:dice"] = result.dice(site)
        row |= {f"{site}:{name}": value for name, value in mean_per_structure(scores["patients"].values()).items()}
        row |= {f"{site}:paper_dice_{key}": scores[key] for key in ("with_background", "without_background")}
    row |= {f"{site}:forgetting": value for site, value in result.forgetting.items()}
    steps = sum(record["steps"] for record in result.records)
    return row | {"steps": steps, "seconds": result.seconds, "stages": " ".join(stage.key for stage in result.stages)}


def _patient_rows(result: RunResult) -> Iterator[dict[str, object]]:
    for number, stage in enumerate(result.scores, 1):
        for site, scores in stage.items():
            for patient, structures in scores["patients"].items():
                for structure, dice in structures.items():
                    where = {"stage": number, "site": site, "patient": patient, "structure": structure}
                    yield _identity(result) | where | {"dice": dice}


def _identity(result: RunResult) -> dict[str, object]:
    run = result.run
    return {
        "grid": run.grid,
        "method": run.method,
        "order": ", ".join(run.order),
        "seed": run.settings.seed,
        **run.axes,
    }
