"""Reading another program's weights without running any code in them."""

import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bbrnet.data.problems import FileError, reading

_REMEDY = "Save the weights alone, with torch.save(network.state_dict(), FILE)."


def load_weights(network: nn.Module, path: Path, prefix: str | None) -> None:
    """Fill a network from a state dict, wherever that lies in a checkpoint and whatever wrapper prefixed its keys."""
    tensors, expected = dict(_flatten(_read(path), "")), network.state_dict()
    prefix = _find_prefix(path, tensors, list(expected)) if prefix is None else prefix
    found = {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
    roots = {key.partition(".")[0] for key in expected}
    problems = [f"{key} is missing" for key in expected if key not in found]
    problems += [f"{key} is extra" for key in found if key not in expected and key.partition(".")[0] in roots]
    problems += [
        f"{key} is {tuple(found[key].shape)}, not {tuple(tensor.shape)}"
        for key, tensor in expected.items()
        if key in found and found[key].shape != tensor.shape
    ]
    if problems:
        raise FileError(
            path,
            f"does not fit the network in {len(problems)} places: {'; '.join(problems[:4])}. "
            "Give the architecture and arguments that it was trained with.",
        )
    if spoilt := [key for key in expected if not found[key].isfinite().all()]:
        raise FileError(path, f"has values that are not finite in {spoilt[0]}. Use an earlier checkpoint.")
    network.load_state_dict({key: found[key] for key in expected})


def _read(path: Path) -> object:
    with reading(path):
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError) as error:
            cause = "is damaged, or holds pickled code or TorchScript, which is never run"
            raise FileError(path, f"{cause}. {_REMEDY}") from error


def _flatten(value: object, key: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield key.removesuffix("."), value
    elif isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}{name}.")


def _find_prefix(path: Path, tensors: Mapping[str, Tensor], expected: list[str]) -> str:
    starts = [key.removesuffix(expected[0]) for key in tensors if f".{key}".endswith(f".{expected[0]}")]
    whole = [start for start in starts if all(start + key in tensors for key in expected)]
    if len(whole) > 1:
        choices = " or ".join(f'prefix = "{start}"' for start in whole)
        raise FileError(path, f"holds {len(whole)} sets of weights. Choose one atop the --config file: {choices}.")
    return (whole or starts or [""])[0]
