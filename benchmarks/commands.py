"""Whole commands, start-up included."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from bbrnet import Model, Site
from bbrnet.data.phantoms import write_site
from benchmarks.anew import mean_dice

TARGET = 0.86
TUNED_STEPS = 640
MEMORY = "--memory=64"


def timed(*arguments, python=sys.executable):
    """The seconds that a Python module takes, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run([python, "-m", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stdout


def shortest(run, steps, target):
    """Lengthen a schedule by a quarter at a time until it reaches the target, and return that run alone."""
    while steps < 20_000:
        result = {"steps": steps} | dict(zip(("seconds", "dice"), run(steps), strict=True))
        print(f"  {run.__name__}: {result}", file=sys.stderr)
        if result["dice"] >= target:
            return result
        steps = steps * 5 // 4
    raise RuntimeError(f"{result} is still short of {target:.3f}")


def time_to_dice(site: Path, scratch: Path) -> dict:
    """The peer's scoring is taken off its time; ours stays in, with the memory and the report."""

    def ours(steps):
        model = scratch / f"steps-{steps}"
        seconds, text = timed(
            "bbrnet", "train", site, "--model", model, MEMORY, f"--set=schedule.steps={steps}", "--json"
        )
        return seconds, json.loads(text)["sites"][site.name]["after"]

    def peer(*options):
        seconds, text = timed("benchmarks.monai_peer", site, f"--target={TARGET}", *options)
        result = json.loads(text.splitlines()[-1])
        return {"seconds": seconds - result["scoring_seconds"], "dice": result["dice"]}

    runs = {"bbrnet": shortest(ours, 40, TARGET), "monai": peer()}
    print(f"  {runs}", file=sys.stderr)
    # A ladder for the tuned peer would take a quarter of an hour. A run that falls short bounds the ratio from below.
    tuned = {rate: peer(f"--steps={TUNED_STEPS}", f"--rate={rate}") for rate in (1e-3, 4e-3, 1e-2)}
    best, seconds = max(tuned.values(), key=lambda run: run["dice"]), runs["bbrnet"]["seconds"]
    return runs | {
        "ratio_to_monai": runs["monai"]["seconds"] / seconds,
        "monai_tuned": tuned,
        f"ratio_to_monai_tuned_at_{'most' if best['dice'] >= TARGET else 'least'}": best["seconds"] / seconds,
    }


def default_model(site: Path, scratch: Path) -> dict:
    """Train the model that the other benchmarks use."""
    seconds, text = timed("bbrnet", "train", site, "--model", scratch / "default", MEMORY, "--json")
    return {"seconds": seconds, "steps": json.loads(text)["steps"]}


def beside_nnunet(site: Path, scratch: Path, python: Path, seconds: float) -> dict:
    """Test Dice of the default model, and of nnU-Net after as long and ten times as long."""

    def dice(*source):
        return json.loads(timed("bbrnet", "evaluate", site, *source, "--json")[1])["sites"][site.name]["dice"]

    result, out = {"bbrnet": {"seconds": seconds, "dice": dice("--model", scratch / "default")}}, scratch / "nnunet"
    for times in (1, 10):
        text = timed("benchmarks.nnunet_peer", site, out, times * seconds, python=python)[1]
        result[f"nnunet_{times}x"] = json.loads(text.splitlines()[-1]) | {"dice": dice("--masks", out / "masks")}
        print(f"  {result}", file=sys.stderr)
    return result


def third_site(sites: list[Path], scratch: Path) -> dict:
    """The default update at the third site, beside the shortest training on all three that comes within 0.01.

    Both start a process, read their sites and score. Training anew is spared the memory and the report.
    """
    folder, updates = shutil.copytree(scratch / "default", scratch / "updated"), []
    for version, site in enumerate(sites[1:], 1):
        seconds, text = timed("bbrnet", "update", site, "--model", folder, "--from", version, "--json")
        updates.append({"seconds": seconds} | {key: json.loads(text)[key] for key in ("steps", "verdict")})

    def anew(steps):
        seconds, text = timed("benchmarks.anew", steps, *sites)
        return seconds, float(text)

    dice = mean_dice(Model.open(folder).load(len(sites)).network, map(Site.open, sites))
    joint = shortest(anew, 200, dice - 0.01)
    return {"updates": updates, "dice": dice, "anew": joint, "ratio": joint["seconds"] / updates[-1]["seconds"]}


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
