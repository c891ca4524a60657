import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import bbrnet
from bbrnet.model.export import export
from bbrnet.model.prediction import predict
from bbrnet.networks.table import NetworkSettings, build_network
from tests.model.greys import STRUCTURES, version


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    loaded = version()
    loaded.network = build_network(NetworkSettings(size=32, widths=(8, 16)), STRUCTURES)
    loaded.network.segmentation.bias.data.zero_()
    for _ in range(20):  # Settle the normalisation, so that every label occurs.
        loaded.network(255 * torch.rand(2, 1, 32, 32) ** 3)
    return loaded, export(loaded, tmp_path_factory.mktemp("export") / "new" / "model.onnx")


@pytest.mark.parametrize(("count", "rows", "columns"), [(1, 32, 32), (3, 389, 549), (2, 21, 90)])
def test_onnx_runtime_agrees_with_predict_at_any_size(exported, site_a, count, rows, columns):
    loaded, path = exported
    files = sorted((site_a / "images").iterdir())[:count]
    grey = np.stack([Image.open(file).resize((columns, rows)) for file in files])
    labels = onnxruntime.InferenceSession(path).run(None, {"grey": grey[:, None].astype(np.float32)})[0]
    assert labels.shape == grey.shape
    assert len(np.unique(labels)) > 1
    assert np.mean(labels == predict(loaded, grey).labels) >= 0.999


def test_an_adopted_networks_area_and_nearest_resizing_hold_at_any_size(tmp_path):
    torch.manual_seed(0)
    description = {
        "architecture": "monai.UNet",
        "arguments": {"spatial_dims": 2, "in_channels": 1, "out_channels": 3, "channels": (4, 8), "strides": (2,)},
        "input": {"size": (64, 48), "scale": "minmax", "resize": "area"},
        "output": {"resize": "nearest"},
        "labels": STRUCTURES,
    }
    loaded = version()
    loaded.network = build_network(NetworkSettings(kind="adopted", arguments=description), STRUCTURES)
    session = onnxruntime.InferenceSession(export(loaded, tmp_path / "model.onnx"))
    for shape in ((224, 224), (389, 549), (97, 40)):
        grey = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        labels = session.run(None, {"grey": grey[None, None].astype(np.float32)})[0]
        assert np.mean(labels == predict(loaded, grey).labels) >= 0.999


def test_the_one_file_names_its_structures_and_no_local_path(exported):
    _, path = exported
    metadata = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["labels"]) == {"left_ventricle": 1, "myocardium": 2}
    assert "square pixels" in metadata["pixels"]
    assert list(path.parent.iterdir()) == [path]
    assert bbrnet.__path__[0].encode() not in path.read_bytes()


def test_no_other_kind_of_file_is_replaced(tmp_path):
    with pytest.raises(bbrnet.InputError, match=r"\.onnx"):
        export(version(), tmp_path / "model.json")
