from copy import deepcopy
from math import log

import numpy as np
import pytest
import torch

from bbrnet.methods import baselines
from bbrnet.methods.lesson import Batch
from bbrnet.methods.teacher import follow_teacher
from bbrnet.networks.base import Network, Output
from tests.samples import disc, lesson, sample, small_network

EVEN = Output(torch.zeros(2, 3, 1, 1))


class Constant(Network):
    def __init__(self, *probabilities):
        super().__init__(("a", "b"), (1, 1))
        self.logits = torch.tensor(probabilities).log()

    def forward(self, grey):
        return Output(self.logits[None, :, None, None].expand(len(grey), -1, *grey.shape[2:]))


def taught(network, **loss):
    frames = [sample([[0]], ("a",))]
    return lesson(frames, previous=network, replayed=frames, **loss)


def batch(masks, new=1):
    """Frames that leave structure b undrawn."""
    masks = torch.tensor(masks, dtype=torch.uint8)
    return Batch(masks[:, None].float(), masks, torch.tensor([[1.0, 1, 0]] * len(masks)), new)


def test_the_teacher_speaks_on_replayed_frames_and_on_the_undrawn_part_of_the_background():
    penalty = follow_teacher(taught(Constant(0.1, 0.6, 0.3), teacher=2))
    undrawn = 0.25 * log(0.25 * 2) + 0.75 * log(0.75 * 2)
    replayed = 0.1 * log(0.3) + 0.6 * log(1.8) + 0.3 * log(0.9)
    assert penalty(EVEN, batch([[[0]], [[0]]])).item() == pytest.approx(2 * (undrawn + replayed), 1e-3)


def test_a_structure_that_is_new_to_the_teacher_may_take_the_place_of_its_background():
    teacher = Constant(0.6, 0.3, 0.1)
    penalty = follow_teacher(lesson([sample([[0]])], previous=teacher, replayed=taught(teacher).replayed, teacher=1))
    frames = batch([[[0]], [[1]]])._replace(drawn=torch.ones(2, 4))

    def cost(*probabilities):
        return penalty(Constant(*probabilities)(frames.images), frames).item()

    assert cost(0.1, 0.3, 0.1, 0.5) == pytest.approx(0, abs=1e-6)
    assert cost(0.6, 0.1, 0.1, 0.2) == pytest.approx(0.6 * log(0.6 / 0.8) + 0.3 * log(3), 1e-5)


@pytest.mark.parametrize(("probabilities", "believed"), [((0.02, 0.9, 0.08), True), ((0.1, 0.5, 0.4), False)])
def test_a_teacher_that_misses_what_is_drawn_is_not_believed_about_the_rest(probabilities, believed):
    logits = torch.zeros(2, 3, 1, 100, requires_grad=True)
    follow_teacher(taught(Constant(*probabilities)))(Output(logits), batch([[[0] + [1] * 99]] * 2)).backward()
    assert logits.grad[0].any() == believed


def test_the_teacher_is_spared_new_frames_that_draw_everything_and_the_penalty_is_the_same():
    teacher, shown = Constant(0.1, 0.6, 0.3), []
    teacher.register_forward_pre_hook(lambda _, inputs: shown.append(len(inputs[0])))
    complete = lesson([sample([[0]])], previous=teacher, replayed=taught(teacher).replayed)
    frames = batch([[[0]], [[0]]])._replace(drawn=torch.tensor([[1.0, 1, 1], [1, 1, 0]]))
    spared, whole = (follow_teacher(given)(EVEN, frames).item() for given in (complete, taught(teacher)))
    assert spared == pytest.approx(whole) and shown == [1, 2]


def test_lwf_is_the_divergence_at_temperature_two():
    penalty = baselines.distil_new_frames(taught(Constant(1 / 6, 1 / 6, 4 / 6), lwf=1))
    assert penalty(EVEN, batch([[[0]], [[0]]])).item() == pytest.approx(4 * (0.5 * log(0.75) + 0.5 * log(1.5)), 1e-5)


def test_der_is_the_squared_error_of_replayed_logits():
    penalty = baselines.match_replayed_logits(taught(Constant(1, 1, np.e**3), der=0.5))
    assert penalty(EVEN, batch([[[0]], [[0]]])).item() == pytest.approx(0.5 * 9 / 3)


def test_ewc_weighs_each_move_by_its_fisher_information():
    network, frames = small_network(), [sample(disc(8, side=32, centre=(16, 16)))] * 128
    torch.nn.init.zeros_(network.segmentation.weight)
    torch.nn.init.zeros_(network.segmentation.bias)
    fisher = baselines.fisher_information(lesson(frames, network))
    # A class's bias has the information p(1 - p).
    assert fisher["segmentation.bias"] == pytest.approx([2 / 9] * 3, rel=0.3)
    moved = deepcopy(network)
    moved.segmentation.bias.data[1] = 3
    penalty = baselines.elastic_penalty(lesson(frames, moved, previous=network, state=fisher, ewc=10))
    assert penalty(EVEN, None).item() == pytest.approx(10 / 2 * fisher["segmentation.bias"][1] * 9)
