"""Where jobs run: in local processes, or on Slurm."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

import torch

from bbrnet.data.survey import cores
from bbrnet.errors import InputError
from bbrnet.study.job import Job
from bbrnet.study.spec import Executor


def workers(executor: Executor) -> int:
    """Small networks use cores better apart than together."""
    return executor.workers or torch.accelerator.device_count() or cores()


def execute(jobs: list[Job], executor: Executor) -> Iterator[Job]:
    """Run jobs that do not depend on each other, and yield each as it ends, well or badly."""
    return _on_slurm(jobs, executor) if executor.kind == "slurm" else _locally(jobs, workers(executor))


def _locally(jobs: list[Job], count: int) -> Iterator[Job]:
    # One process a job, so that even a crash ends only that job. The server imports torch once for all of them.
    if "forkserver" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["bbrnet.study.job"])
    else:
        context = multiprocessing.get_context("spawn")  # type: ignore[assignment]
    slots, gpus = SimpleQueue[int](), torch.cuda.device_count()
    threads = max(1, torch.get_num_threads() // count)
    for slot in range(count):
        slots.put(slot)

    def run(job: Job) -> Job:
        slot = slots.get()
        try:
            process = context.Process(target=job, args=(threads, slot % gpus if gpus else None))
            process.start()
            process.join()
            if process.exitcode:
                job.folder.write("error", f"The process ended with code {process.exitcode}. Was it out of memory?")
        finally:
            slots.put(slot)
        return job

    pool = ThreadPoolExecutor(count)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_slurm(jobs: list[Job], executor: Executor) -> Iterator[Job]:
    try:
        import submitit

        cluster = submitit.AutoExecutor(jobs[0].out / "slurm", cluster="slurm")
        limit = {"slurm_array_parallelism": executor.workers} if executor.workers else {}
        cluster.update_parameters(**{"name": "bbrnet", "timeout_min": 24 * 60, **limit, **executor.slurm})
        submitted = dict(zip(cluster.submit_array(jobs), jobs, strict=True))
    except ImportError:
        raise InputError("Slurm needs submitit. Install it: pip install submitit") from None
    except (RuntimeError, NameError) as error:
        raise InputError(f"[executor] cannot submit to Slurm: {error}") from error
    for ended in submitit.helpers.as_completed(list(submitted), poll_frequency=2):
        if failure := ended.exception():
            submitted[ended].folder.write("error", str(failure))
        yield submitted[ended]
