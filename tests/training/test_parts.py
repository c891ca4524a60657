import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from bbrnet.training.augment import AugmentSettings, augment
from bbrnet.training.batches import draw_epoch
from bbrnet.training.optimizer import _QUINTICS, Optimizer, OptimizerSettings, orthogonalise
from bbrnet.training.schedule import ScheduleSettings, demand_by_name
from tests.samples import disc

GEOMETRY_ONLY = {"gamma": 1, "gain": 1, "speckle": 0, "blur": 0}


@given(st.lists(st.integers(0, 9), min_size=1).filter(any), st.integers(1, 200), st.integers(0, 99))
def test_an_epoch_draws_each_frame_in_proportion_to_its_weight(weights, count, seed):
    picks = draw_epoch(np.array(weights, float), count, np.random.default_rng(seed))
    expected = count * np.array(weights) / sum(weights)
    assert (abs(np.bincount(picks, minlength=len(weights)) - expected) < 1).all()


def test_the_rate_rises_holds_and_falls():
    schedule = ScheduleSettings(warmup=1, update_rate=0.5)
    rates = [schedule.rate(step, 10, "everything") for step in range(10)]
    assert rates == pytest.approx([0.5, 1, 1, 1, 6 / 7, 5 / 7, 4 / 7, 3 / 7, 2 / 7, 1 / 7])
    assert [schedule.rate(2, 10, demand) for demand in ("structures", "images", "little")] == [0.5, 0.5, 0.125]


@pytest.mark.parametrize(("frames", "brief"), [(1, 14), (320, 20), (10**6, 400)])
def test_a_runs_length_follows_what_the_site_has_to_teach(frames, brief):
    names = [("", "ab"), ("ab", "bc"), ("ab", "b")]
    demands = [*(demand_by_name(known, drawn) for known, drawn in names), "little"]
    assert [ScheduleSettings().length(frames, demand) for demand in demands] == [1000, 1000, 400, brief]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 0.04), (torch.bfloat16, 0.2)])
def test_muon_keeps_the_singular_vectors_and_evens_out_the_values(dtype, tolerance):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(8, 40), full_matrices=False)
    matrix = (left * torch.logspace(0, -1.4, 8) @ right).to(dtype)
    values = left.T @ orthogonalise(matrix[None])[0].float() @ right.T
    torch.testing.assert_close(values, torch.eye(8), atol=tolerance, rtol=0)


@given(st.sampled_from([8, 32, 96]), st.integers(0, 8), st.integers(-12, 6), st.integers(0, 99))
def test_rounding_to_bfloat16_does_not_blow_up_a_gradient_of_low_rank(height, rank, exponent, seed):
    torch.manual_seed(seed)
    gradient = torch.randn(height, rank) @ torch.randn(rank, 9 * height) * 10.0**exponent
    assert torch.linalg.matrix_norm(orthogonalise(gradient[None].bfloat16()).float(), 2) < 1.3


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
        for a, b, c in _QUINTICS:
            values = a * values + b * values**3 + c * values**5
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
    optimizer = Optimizer(ours, OptimizerSettings(kind=kind, learning_rate=0.2, weight_decay=0.3, momentum=0.9))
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


def varied(grey, count, **settings):
    still = {"zoom": 1, "aspect": 1, "rotation": 0, "shift": 0, "mirror": 0}
    images, settings = torch.tensor(grey).expand(count, -1, -1), AugmentSettings(**still, **GEOMETRY_ONLY | settings)
    return augment(images, images, grey.shape, settings, np.random.default_rng(0))[0][:, 0].numpy()


def test_gamma_and_gain_follow_a_power_law_within_their_limits():
    grey = np.array([[0, 16, 64]], np.uint8)
    black, dark, light = varied(grey, 500, gamma=2, gain=1.5)[:, 0].T
    gamma = np.log(light / dark) / np.log(4)
    gain = light / 255 / (64 / 255) ** gamma
    assert 0.5 < gamma.min() < 0.6 and 1.7 < gamma.max() < 2 and 2 / 3 < gain.min() < 0.75 and 1.35 < gain.max() < 1.5
    assert black.max() < 0.5


def test_speckle_keeps_the_brightness_and_differs_between_frames():
    frames = varied(np.full((64, 80), 60, np.uint8), 40, speckle=0.5).reshape(40, -1)
    speckled = frames[frames.std(1) > 1]
    assert 12 < len(speckled) < 28 and abs(speckled.mean(1) - 60).max() < 5
    assert np.triu(np.corrcoef(speckled), 1).max() < 0.5


def test_blur_softens_its_share_of_the_frames_and_no_others():
    grey = np.random.default_rng(0).integers(256, size=(32, 32), dtype=np.uint8)
    frames = varied(grey, 40, blur=0.5)
    blurred = frames.std((1, 2)) < 0.6 * grey.std()
    assert 12 < blurred.sum() < 28 and abs(frames[~blurred] - grey).max() < 0.01
