"""Whole commands, start-up included."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, median

from bbrnet import Model, Site
from bbrnet.data.phantoms import write_site
from bbrnet.metrics.dice import site_mean
from bbrnet.training.presets import resolve
from bbrnet.training.scoring import score
from bbrnet.training.settings import Settings
from bbrnet.training.stage import fit

TARGET = 0.86
MEMORY = "--memory=64"


def timed(*arguments):
    """The seconds that a Python module takes, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stdout


def shortest(run, steps, target):
    """Lengthen a schedule by a quarter at a time until it reaches the target, and return that run alone."""
    while True:
        seconds, dice = run(steps)
        print(f"  {run.__name__}, {steps} steps: {seconds:.1f} s, Dice {dice:.3f}", file=sys.stderr)
        if dice >= target:
            return {"steps": steps, "seconds": seconds, "dice": dice}
        if steps > 20_000:
            raise RuntimeError(f"{steps} steps gave {dice:.3f}, short of {target:.3f}")
        steps = steps * 5 // 4


def time_to_dice(site: Path, scratch: Path) -> dict:
    """The peer's scoring is taken off its time; ours stays in, with the memory and the report."""

    def ours(steps):
        model = scratch / f"steps-{steps}"
        seconds, text = timed(
            "bbrnet", "train", site, "--model", model, MEMORY, f"--set=schedule.steps={steps}", "--json"
        )
        return seconds, json.loads(text)["sites"][site.name]["after"]

    def peer(steps):
        seconds, text = timed("benchmarks.monai_peer", site, f"--target={TARGET}", f"--steps={steps}")
        result = json.loads(text.splitlines()[-1])
        return seconds - result["scoring_seconds"], result["dice"]

    runs = {"bbrnet": shortest(ours, 160, TARGET), "monai": dict(zip(("seconds", "dice"), peer(0), strict=True))}
    print(f"  {runs}", file=sys.stderr)
    runs["monai_tuned"] = shortest(peer, 640, TARGET)
    ratios = {
        f"ratio_to_{name}": runs[name]["seconds"] / runs["bbrnet"]["seconds"] for name in ("monai", "monai_tuned")
    }
    return runs | ratios


def default_model(site: Path, scratch: Path) -> dict:
    """Train the model that the other benchmarks use."""
    seconds, text = timed("bbrnet", "train", site, "--model", scratch / "default", MEMORY, "--json")
    return {"seconds": seconds, "steps": json.loads(text)["steps"]}


def third_site(sites: list[Path], scratch: Path) -> dict:
    """The default update at the third site, beside the shortest training on all three that comes within 0.01.

    The update is a whole command. Training anew is spared the start-up, the scoring and the report.
    """
    folder = shutil.copytree(scratch / "default", scratch / "updated")
    for version, site in enumerate(sites[1:], 1):
        seconds, _ = timed("bbrnet", "update", site, "--model", folder, "--from", version)
    opened = [Site.open(site) for site in sites]

    def dice(network):
        return fmean(site_mean(score(network, site.scored("val"))) for site in opened)

    def anew(steps):
        start, settings = time.perf_counter(), resolve(Settings, overrides={"schedule.steps": steps})
        train = [sample for site in opened for sample in site.prepare((settings.network.size,) * 2).split("train")]
        network = fit(None, train, [], settings).learner.network
        return time.perf_counter() - start, dice(network)

    update = {"seconds": seconds, "dice": dice(Model.open(folder).load(len(sites)).network)}
    joint = shortest(anew, 512, update["dice"] - 0.01)
    return {"update": update, "anew": joint, "ratio": joint["seconds"] / seconds}


def ten_sites(scratch: Path) -> dict:
    """Seconds of training in each update, from the second phantom site to the tenth."""
    sites = [write_site(scratch / f"site-{i}", "ab"[i % 2], patients=20, seed=i) for i in range(10)]
    brief = {"schedule.steps": 50, "schedule.update_steps": 50}
    model, seconds = Model.train(sites[0], scratch / "ten", memory=64, overrides=brief), []
    for version, site in enumerate(sites[1:], 1):
        start = time.perf_counter()
        model.update(site, from_version=version)
        seconds.append(time.perf_counter() - start)
    records = [json.loads(path.read_text()) for path in (model.folder / f"versions/{n}/version.json" for n in (2, 10))]
    second, tenth = (record["training"]["seconds"] for record in records)
    return {"whole_update_seconds": seconds, "training_seconds": [second, tenth], "tenth_over_second": tenth / second}


def start_up(scratch: Path) -> dict:
    model = "--model", scratch / "default"
    commands = {"--help": ["--help"], "history": ["history", *model], "memory list": ["memory", "list", *model]}
    return {name: median(timed("bbrnet", *command)[0] for _ in range(7)) for name, command in commands.items()}
