"""Run a study: check everything, say what it will cost, train what is missing."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from bbrnet.data.frames import Frame, Sample
from bbrnet.errors import InputError
from bbrnet.progress import note, show_progress, task
from bbrnet.store.files import writing_to
from bbrnet.study.executors import execute, workers
from bbrnet.study.job import Job
from bbrnet.study.plan import PlannedStage, plan_run
from bbrnet.study.plugins import register_plugins
from bbrnet.study.results import StudyResult, read_run
from bbrnet.study.sites import StudySite, open_site
from bbrnet.study.spec import Run, StudySpec, list_runs, read_spec
from bbrnet.training.presets import resolve
from bbrnet.training.settings import Settings
from bbrnet.training.stage import fit


def run_study(path: Path | str, out: Path | str, plugins: Sequence[Path | str] = ()) -> StudyResult:
    """Train and score whatever `out` does not hold yet. `plugins` run before those that the study lists."""
    spec, out = read_spec(Path(path)), Path(out).absolute()
    spec = spec.model_copy(update={"plugins": (*(Path(file).absolute() for file in plugins), *spec.plugins)})
    origins = register_plugins(spec.plugins)
    runs = list_runs(spec, Path(path))
    with writing_to(out):
        (out / "stages").mkdir(parents=True, exist_ok=True)
    sites = _open_sites(spec, runs, out)
    chains = [plan_run(run, sites, origins) for run in runs]
    jobs = _jobs(spec, runs, chains, sites, out)
    untrained = [job for job in jobs.values() if not job.folder.trained]
    note(f"{len(runs)} runs in {len(jobs)} distinct stages, {len(untrained)} of them still to train.")
    if untrained:
        note(f"Likely duration on this machine: {timedelta(seconds=round(_likely_seconds(untrained, spec)))}.")
    _work(jobs, spec)
    results, failures = [], {}
    for run, chain in zip(runs, chains, strict=True):
        if broken := next((jobs[stage.key] for stage in chain if not jobs[stage.key].done), None):
            failures[str(run)] = broken.folder.read("error")
        else:
            results.append(read_run(run, chain, {name: sites[name] for name in (*run.order, *spec.also_score)}, out))
    return StudyResult(spec, out, sites, results, failures, sum(job.folder.trained for job in untrained))


def _open_sites(spec: StudySpec, runs: list[Run], out: Path) -> dict[str, StudySite]:
    learnt = dict.fromkeys(name for run in runs for name in run.order)
    sites = {
        name: open_site(spec, name, out, {run.settings.network.size for run in runs if name in run.order})
        for name in learnt | dict.fromkeys(spec.also_score)
    }
    for name in learnt:
        if not sites[name].frames["train"]:
            raise InputError(f"{sites[name].site.path} has no training patients, so it cannot be part of an order.")
    return sites


def _jobs(
    spec: StudySpec, runs: list[Run], chains: list[tuple[PlannedStage, ...]], sites: dict[str, StudySite], out: Path
) -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for run, chain in zip(runs, chains, strict=True):
        for stage in chain:
            job = jobs.get(stage.key) or Job(stage, sites, spec.also_score, spec.plugins, out)
            jobs[stage.key] = replace(job, scored=tuple(dict.fromkeys(job.scored + run.order)))
    return jobs


def _work(jobs: dict[str, Job], spec: StudySpec) -> None:
    """Run all first stages, then all second stages whose first succeeded, and so on."""
    pending = [job for job in jobs.values() if not job.done]
    with task("Study", sum(job.stage.steps for job in pending)) as advance:
        for depth in sorted({len(job.stage.earlier) for job in pending}):
            wave = [job for job in pending if len(job.stage.earlier) == depth]
            ready = [job for job in wave if all(jobs[stage.key].folder.trained for stage in job.stage.earlier)]
            for job in ready:
                job.folder.path.mkdir(exist_ok=True)
                (job.folder.path / "error.json").unlink(missing_ok=True)
            for job in execute(ready, spec.executor) if ready else ():
                advance(job.stage.steps)


def _likely_seconds(jobs: list[Job], spec: StudySpec) -> float:
    """Time a few steps of each network on blank frames."""
    import torch

    per_frame: dict[str, float] = {}
    seconds = 0.0
    for stage in (job.stage for job in jobs):
        settings, network = stage.settings, stage.settings.network.model_dump_json()
        if network not in per_frame:
            per_frame[network] = _seconds_per_frame(settings)
        frames = settings.schedule.batch + (settings.memory.batch if stage.earlier else 0)
        seconds += stage.steps * frames * per_frame[network]
    # That timing had every core, as the workers have between them, but only one GPU.
    return seconds / (workers(spec.executor) if torch.cuda.is_available() else 1)


def _seconds_per_frame(settings: Settings) -> float:
    blank = np.zeros((settings.network.size,) * 2, np.uint8)
    frames = [Sample(Frame("", "", "", 0, "train", blank.shape, ""), blank, blank, ("structure",))]

    def seconds(steps: int) -> float:
        brief = resolve(Settings, settings, method="finetune", overrides={"schedule": {"steps": steps, "epochs": 0}})
        start = time.monotonic()
        with show_progress(False):
            fit(None, frames, [], brief)
        return time.monotonic() - start

    try:
        steps = 1 if seconds(1) > 3 else 10
        return seconds(steps) / steps / settings.schedule.batch
    except InputError:
        raise
    except Exception:  # The network's own runs will fail and be listed, and the others go on.
        return 0
