import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from bbrnet import InputError, Model
from bbrnet.networks.hardware import best_device
from bbrnet.training.distributed import join
from bbrnet.training.stage import Learner

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
ENVIRONMENT = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
# The command line, with a checkpoint at every point of the curve, that says which process each rank is.
EAGER = """
import os, pathlib
from bbrnet.cli.app import main
from bbrnet.training import loop
loop.CHECKPOINT_SECONDS = 0
pathlib.Path(__file__).with_name("rank" + os.environ["RANK"]).write_text(str(os.getpid()))
main()
"""


def command(port, program, *arguments, overrides):
    options = [f"--set={override}" for override in overrides]
    return [*TORCHRUN, f"--master-port={port}", *program, *map(str, arguments), *options, "--json"]


def run(*arguments, **options):
    done = subprocess.run(command(*arguments, **options), capture_output=True, text=True, env=ENVIRONMENT, timeout=300)
    assert done.stdout, done.stderr
    return json.loads(done.stdout), done.stderr


def weights(model, version):
    tensors = Learner(model.load(version).network).tensors()
    return np.concatenate([tensor.ravel() for tensor in tensors.values()])


def test_with_frozen_normalisation_a_step_of_two_processes_matches_one(site_a, site_b, tiny, tmp_path):
    one, two = (Model.train(site_a, tmp_path / name, memory=8, overrides=tiny) for name in ("one", "two"))
    step = ["normalisation=frozen", "precision=float32", "schedule.update_steps=1", "schedule.warmup=0"]
    one.update(site_b, overrides=step)
    run(29611, ["-m", "bbrnet"], "update", site_b, "--model", two.folder, overrides=step)
    moved, apart = (abs(weights(one, 2) - other) for other in (weights(one, 1), weights(two, 2)))
    assert np.median(moved) > 1e-4 and np.quantile(apart, 0.99) < 1e-6


def test_a_killed_worker_leaves_a_run_that_resumes_to_the_dice_of_one_process(site_a, tiny, tmp_path):
    (tmp_path / "eager.py").write_text(EAGER)
    longer = [*tiny, "network.fold=2", "schedule.steps=400"]
    arguments = [tmp_path / "eager.py"], "train", site_a, "--model", tmp_path / "two"
    launcher = subprocess.Popen(command(29612, *arguments, overrides=longer), env=ENVIRONMENT)
    while launcher.poll() is None and not list(tmp_path.glob("two/checkpoint/*.safetensors")):
        time.sleep(0.02)
    os.kill(int((tmp_path / "rank1").read_text()), signal.SIGKILL)
    assert launcher.wait(120) != 0

    result, messages = run(29613, *arguments, overrides=longer)
    assert "Resuming at step" in messages
    alone = Model.train(site_a, tmp_path / "one", overrides=longer).result()
    assert result["sites"]["site-a"]["after"] == pytest.approx(alone.sites["site-a"].after, abs=0.01)


def test_several_processes_on_a_mac_use_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert best_device().type == "mps"
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert best_device().type == "cpu"


def test_more_processes_than_gpus_are_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"):
        monkeypatch.setenv(name, "4")
    with pytest.raises(InputError, match="--nproc-per-node to 2"):
        join()
