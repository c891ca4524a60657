import errno
import itertools
import multiprocessing
import os
import random
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import torch

from bbrnet import InputError, Model
from bbrnet.data.phantoms import write_site
from bbrnet.store.checkpoint import Checkpoint
from bbrnet.store.folder import Folder
from bbrnet.training import loop
from bbrnet.training.step import Step
from tests.model.folders import QUICK, snapshot, weights

SMALL = [*QUICK, "memory.frames=2", "witness.patients=1", "witness.frames=1", "schedule.steps=3", "memory.batch=2"]


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return [write_site(folder / scanner, scanner, patients=5, size=32) for scanner in "ab"]


@pytest.fixture(autouse=True)
def _checkpoint_at_every_step(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)


def outcome(folder):
    """All that a run leaves, but for its dates and times."""
    files = {name: checksum for name, checksum in snapshot(folder).items() if not name.startswith("checkpoint")}
    kept = [(version.frames, version.scores, version.verdict) for version in Folder(folder).versions()]
    return {name: name.endswith(".safetensors") and checksum for name, checksum in files.items()}, kept


def train_and_update(sites, folder, started):
    torch.set_num_threads(1)
    loop.CHECKPOINT_SECONDS = -1
    started.send(True)
    Model.train(sites[0], folder, overrides=SMALL).update(sites[1])


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_fifty_kills_at_random_moments_lose_nothing(sites, tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["bbrnet.model.teaching", "bbrnet.model.model", "scipy.special", "pytest"])

    def run(folder, seconds=None):
        reader, writer = context.Pipe(False)
        process = context.Process(target=train_and_update, args=(sites, folder, writer))
        process.start()
        writer.close()
        reader.recv()
        start = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        return process.exitcode, time.monotonic() - start

    _, whole = run(tmp_path / "unbroken")
    expected, rng, kills = outcome(tmp_path / "unbroken"), random.Random(0), 0
    for attempt in itertools.count():
        folder, versions = tmp_path / str(attempt), 0
        while run(folder, rng.uniform(0, 1.1 * whole) if kills < 50 else None)[0]:
            kills += 1
            assert Folder(folder).index.versions >= versions
            if versions := Folder(folder).index.versions:
                Model.open(folder).verify()
        assert outcome(folder) == expected
        if kills >= 50:
            break


@contextmanager
def disk_that_fills(writes):
    """Let so many writes through. Every later one fails, leaving half a file. Yields the list of failures."""
    count, failures = itertools.count(), []

    def failing(real, torn):
        def call(*arguments, **options):
            if next(count) < writes:
                return real(*arguments, **options)
            if torn:
                real(arguments[0], arguments[1][: len(arguments[1]) // 2])
            failures.append(real.__name__)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [(Path, "write_bytes"), (Path, "replace"), (Path, "mkdir"), (os, "fsync")]:
            patch.setattr(owner, name, failing(getattr(owner, name), name == "write_bytes"))
        yield failures


@pytest.mark.parametrize("command", ["update", "forget", "use"])
def test_a_failure_at_every_write_loses_nothing(sites, tmp_path, command):
    start = Model.train(sites[0], tmp_path / "start", overrides=[*SMALL, "schedule.update_steps=1"])
    witness = start.memory()[-1].patient
    if command != "update":
        start.update(sites[1])
    act = {
        "update": lambda model: model.update(sites[1]),
        "forget": lambda model: model.forget(witness, "a"),
        "use": lambda model: model.use(2),
    }[command]
    unbroken = Model.open(shutil.copytree(start.folder, tmp_path / "unbroken"))
    act(unbroken)
    for writes in itertools.count():
        model = Model.open(shutil.copytree(start.folder, tmp_path / str(writes)))
        with disk_that_fills(writes) as failures, suppress(InputError):
            act(model)
        if not failures:
            break
        model.verify()
        assert weights(model, 1) == weights(start, 1)
        assert model.memory(1) in (start.memory(1), unbroken.memory(1))
        act(model)
        assert (outcome(model.folder), model.current) == (outcome(unbroken.folder), unbroken.current)
    assert writes >= 5


@pytest.fixture
def stopped(sites, tmp_path, monkeypatch):
    """A model whose update was stopped after two of its three steps, and a list that counts later steps."""
    model, save, step, steps = (
        Model.train(sites[0], tmp_path / "m", overrides=SMALL),
        Checkpoint.save,
        Step.__call__,
        [],
    )

    def save_then_stop(checkpoint, state):
        save(checkpoint, state)
        if len(steps) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Step, "__call__", lambda *arguments: steps.append(1) or step(*arguments))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_then_stop)
        model.update(sites[1])
    steps.clear()
    return model, steps


def test_the_same_command_resumes(stopped, sites):
    model, steps = stopped
    assert (model.update(sites[1]).steps, len(steps)) == (3, 1)
    assert not (model.folder / "checkpoint").exists()


def test_a_different_command_starts_afresh(stopped, sites):
    model, steps = stopped
    assert (model.update(sites[1], seed=1).steps, len(steps)) == (3, 3)


def test_a_damaged_checkpoint_is_not_resumed(stopped, sites):
    model, steps = stopped
    (path,) = (model.folder / "checkpoint").iterdir()
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert (model.update(sites[1]).steps, len(steps)) == (3, 3)
