import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers

from bbrnet.networks.segmenter import Segmenter, most_likely
from bbrnet.networks.table import build_network
from bbrnet.training.presets import resolve
from bbrnet.training.settings import Settings
from tests.samples import small_network

KINDS = [{"kind": "paper"}, {"kind": "lean"}, {"kind": "lean", "unfold": 4}, {"size": 36, "widths": (8, 8, 8)}]


@pytest.fixture(params=KINDS, ids=str)
def network(request):
    torch.manual_seed(0)
    network = small_network(**request.param)
    network(255 * torch.rand(4, 1, *network.shape))  # Moves the running statistics off their defaults.
    return network.eval()


def test_a_network_has_both_heads(network):
    output = network(torch.zeros(2, 1, *network.shape))
    assert output.logits.shape[:2] == (2, 3)
    assert output.boundary.shape == (2, 1, *output.logits.shape[2:])


def test_growing_adds_outputs_and_changes_no_prediction(network):
    grey = 255 * torch.rand(2, 1, *network.shape)
    network.segmentation.weight.data *= 1000  # As sure of itself as a trained network.
    before = network(grey).logits
    network.grow(("b", "c", "d"))
    after = network(grey).logits
    assert network.structures == ("a", "b", "c", "d") and after.shape[1] == 5
    torch.testing.assert_close(after[:, :3], before)
    assert after.argmax(1).equal(before.argmax(1))


def test_the_segmenter_agrees_with_the_plain_network_at_any_size(network):
    images = np.random.default_rng(0).integers(256, size=(2, 45, 71), dtype=np.uint8)
    logits = network.infer(torch.tensor(images)[:, None].float()).logits
    expected = network.resize_logits(logits, (45, 71)).argmax(1).numpy()
    assert (Segmenter(network).labels(images) == expected).mean() > 0.999


@given(arrays(np.float32, (2, 4, 3, 3), elements=integers(-2, 2)))
def test_eq_4_is_the_argmax_even_with_ties(logits):
    assert (most_likely(torch.tensor(logits)).numpy() == logits.argmax(1)).all()


def test_the_papers_network_has_31_million_parameters():
    with torch.device("meta"):
        network = build_network(resolve(Settings, preset="paper").network, ("a", "b", "c"))
    assert round(sum(weight.numel() for weight in network.parameters()) / 1e6) == 31
