import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from bbrnet.training.augment import AugmentSettings, augment
from bbrnet.training.batches import draw_epoch
from bbrnet.training.optimizer import Optimizer, OptimizerSettings, orthogonalise
from bbrnet.training.schedule import ScheduleSettings
from tests.samples import disc

GEOMETRY_ONLY = {"gamma": 1, "gain": 1, "speckle": 0, "blur": 0}


@given(st.lists(st.integers(0, 9), min_size=1).filter(any), st.integers(1, 200), st.integers(0, 99))
def test_an_epoch_draws_each_frame_in_proportion_to_its_weight(weights, count, seed):
    picks = draw_epoch(np.array(weights, float), count, np.random.default_rng(seed))
    expected = count * np.array(weights) / sum(weights)
    assert (abs(np.bincount(picks, minlength=len(weights)) - expected) < 1).all()


def test_the_rate_rises_holds_and_falls():
    schedule = ScheduleSettings(warmup=1, update_rate=0.5)
    rates = [schedule.rate(step, 10, first=True) for step in range(10)]
    assert rates == pytest.approx([0.5, 1, 1, 1, 6 / 7, 5 / 7, 4 / 7, 3 / 7, 2 / 7, 1 / 7])
    assert schedule.rate(2, 10, first=False) == 0.5


def test_muon_keeps_the_singular_vectors_and_evens_out_the_values():
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(8, 40), full_matrices=False)
    values = left.T @ orthogonalise((left * torch.logspace(0, -2, 8) @ right)[None], 5)[0] @ right.T
    torch.testing.assert_close(values, torch.eye(8), atol=0.35, rtol=0)


@pytest.mark.parametrize("rank", [1, 5, 32])
def test_stacked_muon_steps_equal_the_iteration_on_each_singular_value(rank):
    torch.manual_seed(rank)
    sizes = [(8, 32, 3), (16, 32, 3), (32, 64, 1), (8, 8, 3), (8, 32, 1)]
    *network, unused = layers = torch.nn.ModuleList(torch.nn.Conv2d(*size, bias=False) for size in sizes)
    expected = []
    for layer in network:
        gradient = torch.randn(len(layer.weight), rank) @ torch.randn(rank, layer.weight[0].numel())
        layer.weight.grad = gradient.view_as(layer.weight)
        left, values, right = torch.linalg.svd(gradient.double(), full_matrices=False)
        values /= values.norm(4)
        for _ in range(5):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        move = 0.2 * max(gradient.shape) ** 0.5 * (left * values @ right).float().view_as(layer.weight)
        expected.append(0.97 * layer.weight - 0.1 * move)
    expected.append(unused.weight.clone())
    Optimizer(layers, OptimizerSettings(learning_rate=0.1, weight_decay=0.3)).step(1)
    torch.testing.assert_close([layer.weight for layer in layers], expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize(("kind", "reference"), [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)])
def test_adam_steps_equal_torchs(kind, reference):
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    optimizer = Optimizer(ours, OptimizerSettings(kind=kind, learning_rate=0.2, weight_decay=0.3))
    oracle = reference(theirs.parameters(), lr=0.1, weight_decay=0.3)
    for inputs in torch.randn(4, 3):
        oracle.zero_grad()
        (ours(inputs).square().sum() + theirs(inputs).square().sum()).backward()
        optimizer.step(0.5)
        oracle.step()
    torch.testing.assert_close(ours.weight, theirs.weight)


def warped(settings, shape, count=200):
    masks = torch.tensor(disc(9)).expand(count, -1, -1)
    return augment(masks * 255, masks, shape, AugmentSettings(**GEOMETRY_ONLY, **settings), np.random.default_rng(0))


def test_a_coarser_mask_stays_on_its_image():
    images, masks = warped({}, (16, 16))
    shrunk = functional.interpolate(images, (16, 16), mode="bilinear")[:, 0] > 127
    assert (shrunk & (masks == 1)).sum() / (shrunk | (masks == 1)).sum() > 0.95


def test_the_aspect_ratio_varies_by_up_to_one_and_a_half():
    _, masks = warped({"rotation": 0, "zoom": 1, "shift": 0}, (256, 256))
    ratios = masks.amax(1).sum(1) / masks.amax(2).sum(1)
    assert 1.35 < ratios.max() < 1.53 and 1.35 < 1 / ratios.min() < 1.53
