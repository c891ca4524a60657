"""Single training steps."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from bbrnet import Site
from bbrnet.methods.lesson import Lesson
from bbrnet.methods.memory import Kept
from bbrnet.methods.table import METHODS
from bbrnet.networks.hardware import best_device, has_bfloat16, keep_freed_memory
from bbrnet.networks.table import build_network
from bbrnet.training.batches import Batches
from bbrnet.training.presets import resolve
from bbrnet.training.settings import Settings
from bbrnet.training.step import Step
from benchmarks import algorithm_1


def seconds(work, repeats):
    """The median time of `work(i)`, after one call to warm up."""
    times = []
    for i in range(1 + repeats):
        start = time.perf_counter()
        work(i)
        if best_device().type != "cpu":
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def _ours(site: Path, preset: str, replay: bool):
    keep_freed_memory()
    settings = resolve(Settings, preset=preset)
    prepared = Site.open(site).prepare((settings.network.size,) * 2)
    train, network = prepared.split("train"), build_network(settings.network, prepared.structures)
    network.to(best_device(), memory_format=torch.channels_last)
    replayed = train[:64] if replay else []
    lesson = Lesson(train, network, None, replayed, {}, settings.memory, settings.loss, np.random.default_rng(0))
    batches = Batches(train, list(map(Kept, replayed)), network, settings)
    step = Step(lesson, METHODS[settings.method], settings)
    step.begin()
    return step, batches


def paper_step(site: Path) -> dict:
    """The plain side gets a process of its own, since ours tunes the allocator."""
    step, batches = _ours(site, "paper", replay=True)
    ours = seconds(lambda i: step(batches[i], 1), 3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        plain = pool.submit(_plain_step, batches[0].images.cpu().numpy(), batches[0].masks.cpu().numpy()).result()
    return {"seconds": {"bbrnet": ours, "plain": plain}, "ratio": plain / ours}


def _plain_step(images, masks):
    device = best_device()
    network = algorithm_1.UNet([64, 128, 256, 512, 1024], 4).to(device)
    optimizer, weights = algorithm_1.make_optimizer(network), torch.ones(4, device=device)
    images, masks = torch.tensor(images, device=device) / 255, torch.tensor(masks, device=device).long()
    halves = [(*pair, weights) for pair in zip(images.split(8), masks.split(8), strict=True)]
    return seconds(lambda _: algorithm_1.step(network, optimizer, *halves, has_bfloat16(device)), 3)


def overhead(site: Path) -> dict:
    """A whole step beside the network's two passes, and those beside the machine's matrix-multiply peak."""
    step, batches = _ours(site, "fast", replay=False)
    images, device = batches[0].images, step.device

    def passes(_):
        with step.autocast():
            output = step.network(images)
        (output.logits.sum() + output.boundary.sum()).backward()
        step.network.zero_grad()

    # In turn, so that neither side alone meets a busy moment of the machine.
    rounds = [(seconds(passes, 1), seconds(lambda i, at=at: step(batches[2 * at + i], 0.01), 1)) for at in range(100)]
    alone, whole = map(median, zip(*rounds, strict=True))
    with FlopCounterMode(display=False) as counter:
        passes(0)
    matrix = torch.randn(2048, 2048, device=device, dtype=torch.bfloat16 if step.half else torch.float32)
    peak = 2 * 2048**3 / seconds(lambda _: matrix @ matrix, 10)
    return {
        "seconds": {"passes": alone, "step": whole},
        "overhead": whole / alone - 1,
        "frames_per_second": len(images) / whole,
        "peak_gflops": peak / 1e9,
        "share_of_peak": counter.get_total_flops() / whole / peak,
    }
