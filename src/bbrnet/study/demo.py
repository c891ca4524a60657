"""The demo: two phantom scanners, learnt one after the other with and without a memory."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from bbrnet.data.phantoms import write_site
from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.metrics.dice import mean_dice, site_mean
from bbrnet.model.model import Model
from bbrnet.networks.segmenter import Segmenter
from bbrnet.progress import note
from bbrnet.report.figures import plot_cases
from bbrnet.report.overlay import overlay
from bbrnet.store.files import writing_to
from bbrnet.study.figures import outlined
from bbrnet.training.scoring import score

_MARK = ".bbrnet-demo"
_SETTINGS = {"network.size": 96, "schedule.steps": 200, "schedule.update_steps": 200, "memory.frames": 32}


@dataclass(frozen=True)
class Demo:
    dice: dict[str, dict[str, float]]
    """Test Dice by version, then by site."""
    picture: Path
    model: Path


def run_demo(out: Path) -> Demo:
    _clear(out)
    first = Site.open(write_site(out / "scanner-a", "a", patients=60))
    second = Site.open(write_site(out / "scanner-b", "b", patients=60, seed=1))
    note("1 of 3: learning scanner-a.")
    model = Model.train(first, out / "model", overrides=_SETTINGS)
    note("2 of 3: fine-tuning on scanner-b.")
    tuned = model.update(second, method="finetune")
    note("3 of 3: learning scanner-b again from the first version, with replay.")
    replayed = model.update(second, from_version=1)
    versions = {"trained on A": 1, "then B, fine-tuned": tuned.version, "then B, with replay": replayed.version}
    networks = {name: model.load(number).network for name, number in versions.items()}
    dice = {
        name: {site.name: site_mean(score(network, site.scored("test"))) for site in (first, second)}
        for name, network in networks.items()
    }
    _draw({name: Segmenter(network) for name, network in networks.items()}, [first, second], out / "forgetting.png")
    return Demo(dice, out / "forgetting.png", model.folder)


def _clear(out: Path) -> None:
    """Start afresh in a folder that is empty, or that holds an earlier demo."""
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()) and not (out / _MARK).exists():
            raise InputError(f"{out} holds other files. Give --out a new or empty folder.")
        (out / _MARK).touch()
        for name in ("scanner-a", "scanner-b", "model"):
            shutil.rmtree(out / name, ignore_errors=True)


def _draw(segmenters: dict[str, Segmenter], sites: list[Site], path: Path) -> None:
    """Show each site's median test frame under the fine-tuned version."""
    _, tuned, replayed = segmenters.values()
    rows = {}
    for site in sites:
        pairs = sorted(tuned.segment(site.scored("test")), key=lambda pair: mean_dice(*pair))
        sample = pairs[len(pairs) // 2][0]
        drawn = overlay(sample.image, sample.labels(replayed.structures)), ""
        rows[site.name] = [drawn, *(outlined(each, sample, replayed.structures) for each in segmenters.values())]
    plot_cases(["drawn", *segmenters], rows, path, vector=False)
