from math import log

import numpy as np
import pytest
import torch
from monai.losses import DiceLoss
from torch.nn import functional

from bbrnet.data.frames import IGNORE
from bbrnet.methods import losses
from bbrnet.methods.lesson import Batch
from bbrnet.networks.base import Output
from tests.samples import lesson, sample, small_network

# One frame of two pixels: background, then structure 1.
PROBABILITIES = torch.tensor([[[[0.8, 0.4]], [[0.2, 0.6]]]])
TRUTH = torch.tensor([[[[1.0, 0.0]], [[0.0, 1.0]]]])
CROSS_ENTROPY = -(log(0.8) + log(0.6)) / 2
DICE = 1 - (1.6 / 2.2 + 1.2 / 1.8) / 2
# Both pixels lie on the boundary.
BOUNDARY_LOGITS, BOUNDARY = torch.tensor([[[[0.5, 0.9]]]]).logit(), -(log(0.5) + log(0.9)) / 2


def batch(masks, drawn, new=None):
    masks = torch.as_tensor(masks, dtype=torch.uint8)
    return Batch(masks[:, None].float(), masks, torch.tensor([drawn] * len(masks)).float(), new or len(masks))


def test_eq_17_weighs_each_pixel_by_its_class():
    assert losses.cross_entropy(PROBABILITIES, TRUTH, torch.ones(2)) == pytest.approx(CROSS_ENTROPY)
    weighted = -(0.5 * log(0.8) + 1.5 * log(0.6)) / 2
    assert losses.cross_entropy(PROBABILITIES, TRUTH, torch.tensor([0.5, 1.5])) == pytest.approx(weighted)


def test_eq_18_averages_over_classes_with_the_background():
    assert losses.dice_loss(PROBABILITIES, TRUTH, torch.ones(1, 2), False) == pytest.approx(DICE, abs=1e-5)


def test_eq_19_is_binary_cross_entropy_against_the_boundary_map():
    assert losses.boundary_loss(BOUNDARY_LOGITS, batch([[[0, 1]]], [1, 1])) == pytest.approx(BOUNDARY)


def test_eq_16_20_and_21_add_up_with_the_papers_weights():
    frames = [sample([[0, 1]], ("a",))]
    total = losses.total_loss(lesson(frames, boundary=0.3))
    task = CROSS_ENTROPY + DICE + 0.3 * BOUNDARY
    assert total(Output(PROBABILITIES.log(), BOUNDARY_LOGITS), batch([[[0, 1]]], [1, 1])) == pytest.approx(task, 1e-5)
    # The replayed frame is undecided everywhere: log 2 for each cross-entropy, and a half for Dice.
    output = Output(*(torch.cat([part, 0 * part]) for part in (PROBABILITIES.log(), BOUNDARY_LOGITS)))
    total = losses.total_loss(lesson(frames, boundary=0.3, replayed=frames))
    replayed = log(2) + 0.5 + 0.3 * log(2)
    assert total(output, batch([[[0, 1]]] * 2, [1, 1], new=1)) == pytest.approx(task + 0.7 * replayed, 1e-5)


def test_eq_23s_weights_have_mean_one():
    samples = [sample([[0, 1]]), sample([[0, 0]])]
    assert losses.cross_entropy_weights(samples, small_network()).tolist() == pytest.approx([1, 2, 0])


def test_a_structure_that_one_site_does_not_draw_is_not_rare():
    samples = [sample([[0, 1, 2]]), sample([[0, 1, 0]], ("a",)), sample([[0, 1, 0]], ("a",))]
    assert losses.cross_entropy_weights(samples, small_network()).tolist() == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("per_frame", [True, False])
def test_the_segmentation_loss_agrees_with_torch_and_monai(per_frame):
    torch.manual_seed(0)
    logits, masks, weights = torch.randn(3, 4, 8, 8), torch.randint(4, (3, 8, 8)), torch.rand(4)
    dice = DiceLoss(to_onehot_y=True, softmax=True, batch=not per_frame)(logits, masks[:, None])
    expected = float(functional.cross_entropy(logits, masks, weights) + dice)
    assert losses.segmentation_loss(logits, batch(masks, [1] * 4), weights, per_frame) == pytest.approx(expected, 1e-5)


def test_an_undrawn_structure_counts_as_background_wherever_it_is_predicted():
    split = torch.tensor([[[[0.1, 0.3]], [[0.2, 0.6]], [[0.7, 0.1]]]])
    loss = losses.segmentation_loss(split.log(), batch([[[0, 1]]], [1, 1, 0]), torch.ones(3), True)
    assert loss == pytest.approx(CROSS_ENTROPY + DICE, 1e-5)


def test_an_undrawn_structures_edges_are_not_penalised():
    def gradient(drawn):
        logits = torch.zeros(1, 1, 1, 7, requires_grad=True)
        losses.boundary_loss(logits, batch([[[1, 1, 1, 0, 0, 0, 0]]], drawn)).backward()
        return logits.grad.sign().flatten().tolist()

    assert gradient([1, 1, 1]) == [1, 1, -1, -1, 1, 1, 1]
    assert gradient([1, 1, 0]) == [1, 1, -1, -1, 0, 0, 0]


def test_ignored_pixels_get_no_gradient():
    logits, boundary = torch.zeros(1, 2, 1, 4, requires_grad=True), torch.zeros(1, 1, 1, 4, requires_grad=True)
    total = losses.total_loss(lesson([sample([[0, 1]], ("a",))]))
    total(Output(logits, boundary), batch([[[0, 1, 1, IGNORE]]], [1, 1])).backward()
    assert (logits.grad[0, 1, 0] != 0).tolist() == [True, True, True, False]
    assert (boundary.grad[0, 0, 0] != 0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("value", [0, IGNORE])
def test_a_batch_with_nothing_drawn_has_a_finite_loss_in_half_precision(value):
    logits = torch.full((2, 3, 4, 4), -200, dtype=torch.bfloat16).index_fill(1, torch.tensor(1), 200).requires_grad_()
    total = losses.total_loss(lesson([sample(np.full((4, 4), value))]))
    loss = total(Output(logits, logits[:, :1]), batch(np.full((2, 4, 4), value), [1, 1, 1]))
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()
