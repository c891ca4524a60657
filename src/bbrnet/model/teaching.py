"""`train` and `update`: everything around the training loop."""

from functools import cache
from pathlib import Path

import torch

from bbrnet.data.site import Site
from bbrnet.errors import InputError
from bbrnet.model import admission
from bbrnet.model.draft import Draft
from bbrnet.model.loaded import load_learner, load_network
from bbrnet.model.plugins import load_plugins
from bbrnet.model.ranks import on_writer, shared
from bbrnet.model.run import Run, gather, run_key
from bbrnet.model.settings import Choices, ModelSettings, inherit, stored_settings
from bbrnet.model.witnesses import copies
from bbrnet.networks.base import Network
from bbrnet.networks.table import build_network
from bbrnet.progress import note
from bbrnet.store.checkpoint import Checkpoint
from bbrnet.store.folder import Folder
from bbrnet.store.records import Version
from bbrnet.store.writer import Writer, require_vacant
from bbrnet.training.distributed import from_writer
from bbrnet.training.presets import resolve
from bbrnet.training.stage import Learner, learn


def train(path: Path, site: Site, choices: Choices, started: float) -> None:
    """Make version 1 of a new model."""
    load_plugins()
    settings = resolve(ModelSettings, **choices)
    require_vacant(path)
    network = build_network(settings.network, site.structures)
    material = gather(Folder(path), site, network.shape)
    with shared(path) as folder:
        run = Run("train", material, settings, None, run_key(folder, None, material, settings))
        if is_new(folder, run):
            _teach(folder, run, None, network, started)


def is_new(folder: Folder, run: Run) -> bool:
    """Whether the folder has no model yet. Any model but the one that this very run made is refused."""
    if not folder.index.versions:
        return True
    if folder.version(1).training.key != run.key:
        raise InputError(
            f"{folder.path} already holds a model, which `{run.command}` never overwrites. "
            "Give --model a new folder, or teach this model another site with `bbrnet update`."
        )
    note("The same run has already made version 1.")
    return False


def update(
    path: Path, site: Site, choices: Choices, started: float, start: int | None, extend: bool, add_structures: bool
) -> int:
    """Learn a site on top of version `start`, by default the current one, and return the new version's number."""
    Folder.open(path)
    with shared(path) as folder:
        parent = folder.version(start)
        network = load_network(folder, parent.number)
        material = cache(lambda: gather(folder, site, network.shape))

        def settings_after(version: Version) -> ModelSettings:
            return inherit(stored_settings(folder, version), choices)

        def key_after(version: Version) -> str:
            return run_key(folder, version.number, material(), settings_after(version), extend)

        for made in _repeatable(folder, site.name, start):
            if key_after(folder.version(made.parent)) == made.training.key:
                return _repeat(folder, made)
        settings = settings_after(parent)
        if start is None:
            admission.require_decision(folder)
        admission.require_same_network(stored_settings(folder, parent), settings)
        admission.require_right_name(folder, parent, site, extend)
        # Once as declared, which needs no decoding, and once as really drawn.
        admission.require_shared_structure(parent, site, site.structures, add_structures)
        admission.require_shared_structure(parent, site, material().lesson.structures, add_structures)
        lessons = [version.lesson for version in folder.lineage(parent.number) + folder.lineage(folder.index.current)]
        admission.require_same_names(material(), lessons)
        admission.require_unseen_witnesses(material(), [parent, folder.version()])
        admission.require_still_held_out(material(), lessons)
        run = Run("update", material(), settings, parent, key_after(parent))
        return _teach(folder, run, load_learner(folder, parent), network, started)


def _repeatable(folder: Folder, site: str, start: int | None) -> list[Version]:
    """The versions that the same command may have made before, newest first."""
    index = folder.index
    standing = {version.number for version in folder.lineage(index.current)} | set(index.waiting)
    updates = [version for version in reversed(folder.versions()) if version.parent and version.lesson.site == site]
    if start is None:
        start = None if index.waiting else index.current
    else:
        updates = [version for version in updates if version.parent == start]
    # A version that was set aside comes back only if its verdict is against the version that is current now.
    return [v for v in updates if v.number in standing or (v.parent, v.baseline) == (start, index.current)]


def _repeat(folder: Folder, version: Version) -> int:
    note(f"The same run has already made version {version.number}.")
    from_writer(None)  # Every process has read the folder before it changes.
    if version.verdict.outcome == "pass" and version.baseline == folder.index.current:
        on_writer(folder, lambda writer: writer.commit(current=version.number, waiting=[]))
    return version.number


def _teach(folder: Folder, run: Run, previous: Learner | None, network: Network, started: float) -> int:
    minutes, drafts = run.settings.schedule.minutes, []

    def begin(writer: Writer) -> float:
        drafts.append(Draft(writer, run, network))
        return drafts[0].seconds_needed(network) if minutes else 0

    reserve = on_writer(folder, begin)
    # Witnesses choose no checkpoint, and nor do the other frames of their patients.
    witnesses = run.parent.kept("witness") if run.parent else []
    barred = {frame.patient for frame in witnesses if frame.site == run.material.site.name}
    barred |= {sample.frame.patient for sample in copies(run.material.val, {frame.digest for frame in witnesses})}
    val = [sample for sample in run.material.val if sample.frame.patient not in barred]
    deadline = started + 60 * minutes - reserve if minutes else None
    with torch.enable_grad():  # A notebook may have turned gradients off.
        stage = learn(previous, run.material.train, val, run.settings, Checkpoint(folder.path, run.key), deadline)
    return on_writer(folder, lambda writer: drafts[0].commit(stage).number)
