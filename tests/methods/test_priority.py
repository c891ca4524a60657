import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers
from scipy import ndimage

from bbrnet.methods import priority
from tests.samples import sample

CORNER = np.array([[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], np.uint8)
EMPTY = np.zeros((4, 4), np.uint8)
HALVES = np.repeat(np.array([[1, 1, 2, 2]], np.uint8), 4, 0)
FRAMES = [sample(mask) for mask in (CORNER, EMPTY, HALVES)]


def test_eq_8_marks_both_sides_of_an_outline_and_not_the_images_edge():
    assert priority.boundary_map(torch.from_numpy(HALVES)[None])[0].tolist() == [[False, True, True, False]] * 4


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=integers(0, 2)))
def test_eq_8_is_where_the_local_maximum_and_minimum_differ(mask):
    expected = ndimage.maximum_filter(mask, 3) != ndimage.minimum_filter(mask, 3)
    assert (priority.boundary_map(torch.from_numpy(mask)[None])[0].numpy() == expected).all()


def test_eq_9_is_the_share_of_boundary_pixels():
    assert [priority.boundary_score(mask) for mask in (CORNER, EMPTY, HALVES)] == [4 / 16, 0, 8 / 16]


def test_eq_10_and_11_count_frames_and_give_an_absent_class_no_weight():
    presence = priority.class_presence(FRAMES, ("a", "b", "absent"))
    assert presence.sum(0).tolist() == [2, 2, 1, 0]
    assert priority.class_weights(presence).tolist() == [0.5, 0.5, 1, 0]


def test_eq_12_sums_the_weights_of_the_classes_present():
    assert priority.class_scores(priority.class_presence(FRAMES, ("a", "b"))).tolist() == [1, 0.5, 1.5]


def test_eq_13_blends_the_two_scores():
    assert priority.priorities(FRAMES, ("a", "b"), 0.4, 0.6) == pytest.approx([0.55, 0.2, 0.9])


def test_eq_15_is_proportional_to_priority():
    assert priority.probabilities(np.array([1.0, 3.0])).tolist() == [0.25, 0.75]
    assert priority.probabilities(np.array([1.0, 3.0]), exponent=2).tolist() == [0.1, 0.9]
    assert priority.probabilities(np.zeros(2)).tolist() == [0.5, 0.5]
