"""A stored version, brought back to life."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bbrnet.data.frames import Split
from bbrnet.methods.memory import Kept
from bbrnet.model.plugins import load_plugins
from bbrnet.model.settings import ModelSettings, stored_settings
from bbrnet.networks.base import Network
from bbrnet.store.arrays import load_sample, unpack
from bbrnet.store.folder import Folder
from bbrnet.store.records import Version
from bbrnet.training.stage import Learner


@dataclass(frozen=True)
class Loaded:
    """What evaluation, prediction and export need of a version."""

    number: int
    network: Network
    settings: ModelSettings
    trained: dict[str, dict[str, Split]]
    """The sites that it has learnt, with the split that the model remembers for each patient."""
    aliases: Callable[[str, Iterable[tuple[str, str]]], set[str]]
    """The names under which the model knows a site that has these (patient, frame digest) pairs."""
    trained_marks: set[str]
    """The digest of one frame of each patient that it was trained on."""
    profile: dict[str, np.ndarray]
    waiting: list[int]
    """Versions that did not pass and wait for a decision."""
    folder: Path


def load(folder: Folder, number: int | None = None) -> Loaded:
    """A version, by default the current one."""
    version = folder.version(number)
    lessons = [each.lesson for each in folder.lineage(version.number)]
    return Loaded(
        number=version.number,
        network=load_network(folder, version.number),
        settings=stored_settings(folder, version),
        trained={site: folder.splits(site, version.number) for site in folder.sites(version.number)},
        aliases=partial(folder.aliases, number=version.number),
        trained_marks={mark for each in lessons for p, mark in each.marks.items() if each.splits[p] == "train"},
        profile=unpack(folder.read_tensors(version, "profile")),
        waiting=list(folder.index.waiting),
        folder=folder.path,
    )


def load_network(folder: Folder, number: int) -> Network:
    """A version's network."""
    return _restore(folder, folder.version(number), []).network


def load_learner(folder: Folder, version: Version) -> Learner:
    """A version's network with its replay frames, ready to learn on."""
    memory = [Kept(load_sample(folder, frame), frame.priority) for frame in version.kept("replay")]
    return _restore(folder, version, memory)


def _restore(folder: Folder, version: Version, memory: list[Kept]) -> Learner:
    load_plugins()
    tensors = unpack(folder.read_tensors(version, "weights"))
    return Learner.restore(stored_settings(folder, version).network, version.structures, tensors, memory)
