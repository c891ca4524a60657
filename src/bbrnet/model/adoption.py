"""`adopt`: version 1 from a network that was trained elsewhere, with memory and witnesses and no training."""

from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from bbrnet.data.frames import IGNORE
from bbrnet.data.problems import FileError, refuse
from bbrnet.data.site import Site
from bbrnet.data.site_file import read_labels
from bbrnet.data.splits import given_splits
from bbrnet.errors import InputError
from bbrnet.model.draft import Draft
from bbrnet.model.erasure import changing
from bbrnet.model.foreign_weights import load_weights
from bbrnet.model.plugins import load_plugins
from bbrnet.model.run import Run, gather, run_key
from bbrnet.model.settings import Choices, ModelSettings
from bbrnet.model.teaching import is_new
from bbrnet.networks.adopted import Adopted, Description
from bbrnet.networks.table import NetworkSettings
from bbrnet.progress import note
from bbrnet.report.summary import summarise
from bbrnet.store.arrays import pack
from bbrnet.store.files import checksum
from bbrnet.store.folder import Folder
from bbrnet.store.writer import require_vacant
from bbrnet.training.presets import explain, read_toml, resolve
from bbrnet.training.stage import Learner, Stage, remember

_SUSPECT_DICE = 0.5


@torch.random.fork_rng([])
@torch.enable_grad()
def adopt(path: Path, site: Site, weights: Path, config: Path, choices: Choices) -> None:
    """Make a model of the network that `config` describes, which was trained on `site`."""
    load_plugins()
    require_vacant(path)
    table = read_toml(config)
    prefix = table.pop("prefix", None)
    description = _describe(config, table)
    network_settings = NetworkSettings(kind="adopted", arguments=description.model_dump(mode="json"))
    settings = resolve(ModelSettings, ModelSettings(network=network_settings), **choices)
    if settings.network != network_settings:
        raise InputError(f"An adopted network is described by {config} alone. Drop the network settings of --set.")
    network = _build(config, network_settings, description)
    load_weights(network.inner, weights, None if prefix is None else str(prefix))
    _require_fit(site, description)
    material = gather(Folder(path), site, network.shape)
    tensors = Learner(network).tensors()
    with changing(path) as writer:
        key = run_key(writer, None, material, settings, checksum(pack(tensors)))
        run = Run("adopt", material, settings, None, key)
        if not is_new(writer, run):
            return
        draft = Draft(writer, run, network)
        learner = Learner.restore(network_settings, description.labels, tensors, [])
        version = draft.commit(Stage(remember(learner, material.train, settings), [], 0, 0.0))
    if (dice := summarise(version)[site.name].after or 0) < _SUSPECT_DICE:
        note(f"Validation Dice is only {dice:.3f}. If you expected more, check [input] and [labels] in {config}.")


def _describe(config: Path, table: dict[str, Any]) -> Description:
    if (labels := table.get("labels", {})) and isinstance(labels, dict):
        labels = {"background": IGNORE} | labels  # Frees channel 0, which a sigmoid gives to a structure.
    legend = read_labels(config, labels)
    if legend is None:
        raise FileError(config, "has no [labels]. Give each structure its output channel, such as left_ventricle = 1.")
    channels = sorted((value, name) for value, name in legend.names.items() if name != "background")
    try:
        description = Description.model_validate(table | {"labels": [name for _, name in channels]})
    except ValidationError as error:
        raise FileError(config, f"{explain(error)}. Correct it; the manual's page on adopt lists the keys.") from None
    first = 0 if description.output.activation == "sigmoid" else 1
    if not channels or [value for value, _ in channels] != list(range(first, first + len(legend.structures))):
        raise FileError(
            config,
            f"must give each structure one channel in [labels]. With a {description.output.activation} output, "
            f"number them from {first}, with no gaps.",
        )
    return description


def _build(config: Path, settings: NetworkSettings, description: Description) -> Adopted:
    """Build the network and try it once. It is someone else's code, which may raise anything."""
    try:
        network = Adopted(settings, description.labels).eval()
        with torch.no_grad():
            logits = network(torch.zeros(1, 1, *network.shape)).logits
    except InputError as error:
        raise FileError(config, str(error)) from error
    except Exception as error:
        raise FileError(
            config,
            f"{description.architecture} cannot be built, or cannot run on a 2D image of {description.input.size}: "
            f"{type(error).__name__}: {error}. Check [arguments] and [input].",
        ) from error
    if logits.ndim != 4 or logits.shape[1] != 1 + len(description.labels):
        raise FileError(
            config,
            f"names {len(description.labels)} structures, but with a {description.output.activation} output the "
            f"network gives {logits.shape[1] - 1}. Name each in [labels], and check output.activation.",
        )
    return network


def _require_fit(site: Site, description: Description) -> None:
    if "val" not in given_splits(site.cases).values():
        refuse(site.name, site.problems)  # The likelier cause is a cases.csv that cannot be read.
        raise InputError(
            f"{site.path} does not say which patients were held out. Witnesses that the network was trained on would "
            "give false verdicts. In cases.csv, give the split val to patients that it never trained on."
        )
    if unknown := [name for name in site.structures if name not in description.labels]:
        raise InputError(
            f"{site.path} has {', '.join(unknown)}, which the network does not give. It gives: "
            f"{', '.join(description.labels)}. Map a name, as in --label {unknown[0]}={description.labels[0]}, or "
            f"leave it out with --label {unknown[0]}=background."
        )
