"""One ONNX file that segments images of any size."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import onnx
import torch
from torch import Tensor, nn

from bbrnet.data.writers.staging import staged
from bbrnet.errors import InputError
from bbrnet.model.export_resizing import PortableResizing
from bbrnet.networks.base import Network
from bbrnet.networks.segmenter import Segmenter

if TYPE_CHECKING:
    from bbrnet.model.loaded import Loaded

_OPSET = 18  # The first whose Resize antialiases.


class _Pipeline(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        with PortableResizing():
            logits = self.network.resize_logits(self.network.infer(grey).logits, (grey.shape[2], grey.shape[3]))
        return logits.argmax(1).to(torch.uint8), logits.softmax(1)


def export(loaded: "Loaded", path: str | Path) -> Path:
    """Write a version's network, with its resizing and structure names, and nothing of its patients or sites."""
    path = Path(path)
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise InputError(f"{path}: this is not the name of an ONNX file. Give a file name that ends in .onnx.")
    with staged(path.parent) as folder:
        try:
            model = _convert(loaded.network)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().splitlines()[0]
            raise InputError(
                f"{loaded.folder}: PyTorch cannot convert this network to ONNX ({cause}). Use `bbrnet predict`."
            ) from error
        onnx.helper.set_model_props(model, _metadata(loaded))
        onnx.save(model, folder / path.name, format="protobuf")
    return path


def _convert(network: Network) -> onnx.ModelProto:
    # An example unlike the network's own shape, so that no size is taken for a constant.
    example = torch.zeros(2, 1, network.shape[0] + 19, network.shape[1] + 43)
    with _quiet():
        program = torch.onnx.export(
            _Pipeline(Segmenter(network).network.cpu()).eval(),
            (example,),
            input_names=["grey"],
            output_names=["labels", "probabilities"],
            dynamic_shapes=({0: "N", 2: "H", 3: "W"},),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of this machine.
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        part.ClearField("metadata_props")
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals and of optional packages, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        logger.setLevel(level)


def _metadata(loaded: "Loaded") -> dict[str, str]:
    return {
        "labels": json.dumps({name: value for value, name in enumerate(loaded.network.structures, 1)}),
        "input": "(N, 1, H, W) float32 grey values from 0 to 255, upright, of any size",
        "pixels": "assumes square pixels",
        "version": str(loaded.number),
        "use": "research software, not a medical device",
    }
