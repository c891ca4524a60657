"""Train and score one stage, in a process of its own. Its files appear whole or not at all."""

import json
import os
import traceback
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from bbrnet.data.frames import Sample
from bbrnet.metrics.dice import frame_dice, mean_per_structure
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter
from bbrnet.networks.table import build_network
from bbrnet.store import arrays, files
from bbrnet.study.plan import PlannedStage
from bbrnet.study.plugins import register_plugins
from bbrnet.study.sites import StudySite
from bbrnet.training.scoring import score
from bbrnet.training.stage import Learner, fit, remember

_PAPER_SHAPE = (256, 256)


@dataclass(frozen=True)
class StageFolder:
    """What is kept of a stage: weights and scores, but no frames. Memory is chosen again from the site when needed."""

    path: Path

    @property
    def trained(self) -> bool:
        return (self.path / "stage.json").exists()

    def has_scores(self, site: StudySite) -> bool:
        return (self.path / f"scores-{site.scored}.json").exists()

    def read(self, name: str) -> Any:
        return json.loads((self.path / f"{name}.json").read_bytes())

    def write(self, name: str, record: Any) -> None:
        files.replace(self.path / f"{name}.json", json.dumps(record).encode())

    def network(self, stage: PlannedStage) -> Network:
        tensors = arrays.unpack((self.path / "weights.safetensors").read_bytes())
        return Learner.restore(stage.settings.network, tuple(self.read("stage")["structures"]), tensors, []).network

    def load(self) -> dict[str, np.ndarray] | None:
        path = self.path / "checkpoint.safetensors"
        return arrays.unpack(path.read_bytes()) if path.exists() else None

    def save(self, tensors: dict[str, np.ndarray]) -> None:
        files.replace(self.path / "checkpoint.safetensors", arrays.pack(tensors))


def stage_folder(out: Path, stage: PlannedStage) -> StageFolder:
    return StageFolder(out / "stages" / stage.key)


@dataclass(frozen=True)
class Job:
    stage: PlannedStage
    sites: dict[str, StudySite]
    scored: tuple[str, ...]
    plugins: tuple[Path, ...]
    out: Path

    @property
    def folder(self) -> StageFolder:
        return stage_folder(self.out, self.stage)

    @property
    def done(self) -> bool:
        return self.folder.trained and all(self.folder.has_scores(self.sites[name]) for name in self.scored)

    def __call__(self, threads: int | None = None, gpu: int | None = None) -> None:
        from filelock import FileLock

        if threads:
            torch.set_num_threads(threads)
        if gpu is not None:
            os.environ["LOCAL_RANK"] = str(gpu)
            torch.cuda.set_device(gpu)
        # A killed study may have left a worker on this very stage.
        with FileLock(self.folder.path / "lock"):
            try:
                register_plugins(self.plugins)
                if not self.folder.trained:
                    self._train()
                self._score()
            except Exception:
                self.folder.write("error", traceback.format_exc())

    def _train(self) -> None:
        previous = None
        for stage in self.stage.earlier:
            network = stage_folder(self.out, stage).network(stage)
            learner = Learner(network, previous.memory, previous.state) if previous else Learner(network)
            previous = remember(learner, self._samples(stage)[0], self.stage.settings)
        train, val = self._samples(self.stage)
        result = fit(previous, train, val, self.stage.settings, self.folder)
        files.replace(self.folder.path / "weights.safetensors", arrays.pack(Learner(result.learner.network).tensors()))
        replayed = [kept.sample.frame for kept in result.learner.memory]
        record = {
            "structures": result.learner.network.structures,
            "steps": result.steps,
            "seconds": result.seconds,
            "curve": result.curve,
            "memory": [[frame.site, frame.patient, frame.case] for frame in replayed],
        }
        self.folder.write("stage", record)
        (self.folder.path / "checkpoint.safetensors").unlink(missing_ok=True)

    def _samples(self, stage: PlannedStage) -> tuple[list[Sample], list[Sample]]:
        """The training and the validation frames, from one decoding of each site."""
        shape = build_network(stage.settings.network, self.sites[stage.sites[0]].structures).shape
        sites = [self.sites[name].site.prepare(shape) for name in stage.sites]
        train = [sample for site in sites for sample in site.split("train")]
        return train, [sample for site in sites for sample in site.split("val")]

    def _score(self) -> None:
        network = self.folder.network(self.stage)
        for site in (self.sites[name] for name in self.scored):
            if not self.folder.has_scores(site):
                record = {"patients": score(network, site.scored_frames()), **_paper_dice(network, site)}
                self.folder.write(f"scores-{site.scored}", record)


def _paper_dice(network: Network, site: StudySite) -> dict[str, float | None]:
    """Eq. 26: per frame at 256x256, with and without background."""
    rows = []
    for sample, labels in Segmenter(network).segment(site.site.prepare(_PAPER_SHAPE).split(site.split)):
        background = np.where(sample.mask > len(sample.structures), sample.mask, sample.mask == 0).astype(np.uint8)
        row = frame_dice((labels == 0).view(np.uint8), background, ("",))
        rows.append(row | frame_dice(labels, sample.mask, sample.structures))
    means = mean_per_structure(rows)
    structures = [value for name, value in means.items() if name]
    return {"with_background": fmean(means.values()), "without_background": fmean(structures) if structures else None}
