import pytest
import torch
from torch import nn

from bbrnet import InputError
from bbrnet.networks.adopted import ARCHITECTURES
from bbrnet.networks.segmenter import Segmenter
from bbrnet.networks.table import NetworkSettings, build_network

UNET = {"spatial_dims": 2, "in_channels": 1, "out_channels": 3}
MONAI = {
    "monai.UNet": UNET | {"channels": [4, 8], "strides": [2], "num_res_units": 2},
    "monai.BasicUNet": UNET | {"features": [4] * 6},
    "monai.AttentionUnet": UNET | {"channels": [4, 8], "strides": [2]},
    "monai.SegResNet": UNET | {"init_filters": 8},
    "monai.VNet": UNET,
    "monai.DynUNet": UNET
    | {
        "kernel_size": [3] * 4,
        "strides": [1, 2, 2, 2],
        "upsample_kernel_size": [2] * 3,
        "filters": [4] * 4,
        "deep_supervision": True,
    },
}


def adopted(architecture, arguments, structures=("lv", "la"), output=(), **given):
    description = {
        "architecture": architecture,
        "arguments": arguments,
        "input": {"size": (32, 32), "scale": "unit"} | given,
        "output": dict(output),
        "labels": ("lv", "la"),
    }
    return build_network(NetworkSettings(kind="adopted", arguments=description), structures).eval()


@pytest.fixture
def grey():
    return torch.randint(20, 200, (2, 1, 32, 32), generator=torch.Generator().manual_seed(0)).float()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_growing_keeps_the_old_outputs_and_the_new_one_can_learn(architecture, grey):
    torch.manual_seed(0)
    network = adopted(architecture, MONAI[architecture])
    before = network(grey).logits
    network.grow(("la", "wall"))
    after = network.eval()(grey).logits
    assert network.structures == ("lv", "la", "wall")
    torch.testing.assert_close(after[:, :3], before, atol=1e-4, rtol=1e-4)
    assert (after.argmax(1) == 3).float().mean() < 0.02
    restored = adopted(architecture, MONAI[architecture], network.structures)
    restored.load_state_dict(network.state_dict())
    logits = restored.train()(grey).logits
    (logits[:, 3] * grey[:, 0]).mean().backward()
    assert logits.shape == (2, 4, 32, 32)
    assert any(weight.grad is not None and weight.ndim == 4 and weight.grad.any() for weight in restored.parameters())


@pytest.mark.parametrize("architecture", ["monai.DynUNet", "monai.UNet"])
def test_a_network_can_be_scored_in_the_middle_of_training(architecture, grey):
    network = adopted(architecture, MONAI[architecture]).train()
    network(grey).logits.mean().backward()
    assert Segmenter(network).labels(grey[:, 0].numpy()).shape == (2, 32, 32)


def test_a_network_with_no_argument_for_its_outputs_says_why_it_cannot_grow(monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "fixed", lambda: nn.Conv2d(1, 3, 1))
    with pytest.raises(InputError, match=r"cannot learn wall.*output\.argument"):
        adopted("fixed", {}).grow(("wall",))


def test_a_network_that_cannot_be_built_with_more_outputs_says_so():
    network = adopted("monai.UNet", MONAI["monai.UNet"] | {"channels": [3, 6], "norm": ("group", {"num_groups": 3})})
    with pytest.raises(InputError, match=r"cannot learn wall.*out_channels = 4.*num_groups"):
        network.grow(("wall",))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"scale": "none"}, lambda x: x),
        ({"scale": "unit", "mean": [0.4, 0.5], "std": [0.2]}, lambda x: torch.cat([x / 51 - 2, x / 51 - 2.5])),
        ({"scale": "minmax"}, lambda x: (x - x.min()) / (x.max() - x.min())),
        ({"scale": "zscore"}, lambda x: (x - x.mean()) / x.std(correction=0)),
    ],
)
def test_each_image_is_scaled_on_its_own_and_sigmoid_outputs_compete_with_zero(monkeypatch, grey, given, expected):
    monkeypatch.setitem(ARCHITECTURES, "identity", nn.Identity)
    grey[1] /= 2
    logits = adopted("identity", {}, output={"activation": "sigmoid"}, channels=2, **given)(grey).logits
    assert not logits[:, 0].any()
    torch.testing.assert_close(logits[:, 1:], torch.stack([expected(x).expand(2, -1, -1) for x in grey]))


def test_a_pass_makes_no_tensor_from_host_values_since_that_waits_for_a_gpu(monkeypatch, grey):
    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__)
            return function(*args, **(kwargs or {}))

    monkeypatch.setitem(ARCHITECTURES, "identity", nn.Identity)
    network, called = adopted("identity", {}), set()
    with Recorder():
        network(grey)
    assert called and not called & {"tensor", "as_tensor", "new_tensor"}
    assert not network.state_dict()
