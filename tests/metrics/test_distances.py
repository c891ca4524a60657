import math

import numpy as np
import pytest
import torch
from monai.metrics import compute_average_surface_distance, compute_hausdorff_distance
from PIL import Image
from scipy.ndimage import gaussian_filter

from bbrnet.data.frames import IGNORE
from bbrnet.metrics.distances import frame_distances

NAMES = ("a", "b", "c")


def assert_as_monai(predicted, drawn, spacing):
    ours = frame_distances(predicted, drawn, NAMES, spacing)
    assert ours
    for name, distances in ours.items():
        pair = [torch.from_numpy(mask == NAMES.index(name) + 1)[None, None] for mask in (predicted, drawn)]
        theirs = (
            compute_hausdorff_distance(*pair, include_background=True, percentile=95, spacing=spacing),
            compute_hausdorff_distance(*pair, include_background=True, spacing=spacing),
            compute_average_surface_distance(*pair, include_background=True, symmetric=True, spacing=spacing),
        )
        assert distances == pytest.approx([value.item() for value in theirs], rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_ragged_masks_that_touch_the_edge_agree_with_monai(seed):
    rng = np.random.default_rng(seed)
    predicted, drawn = gaussian_filter(rng.normal(size=(2, 4, 40, 57)), (0, 0, 3, 3)).argmax(axis=1).astype(np.uint8)
    assert_as_monai(predicted, drawn, tuple(rng.uniform(0.1, 2, 2).tolist()))


def test_real_masks_with_unequal_spacing_agree_with_monai(shared_data):
    masks = shared_data / "echo-a" / "masks"
    pair = [np.array(Image.open(masks / f"patient0002_4CH_{phase}.png")) for phase in ("ED", "ES")]
    assert_as_monai(*pair, (0.154, 0.308))


def test_spacing_is_rows_then_columns():
    predicted, drawn = np.zeros((2, 9, 9), np.uint8)
    predicted[1, 2], drawn[4, 2] = 1, 1
    assert frame_distances(predicted, drawn, ("a",), (2.0, 0.5)) == {"a": (6, 6, 6)}


def test_missed_or_invented_is_the_diagonal_and_absent_is_skipped():
    predicted, drawn = np.zeros((2, 30, 20), np.uint8)
    predicted[3, 3], drawn[5, 5] = 1, 2
    diagonal = (math.hypot(30, 40),) * 3
    assert frame_distances(predicted, drawn, NAMES, (1.0, 2.0)) == {"a": diagonal, "b": diagonal}


def test_what_is_predicted_over_undrawn_pixels_costs_nothing():
    predicted, drawn = np.zeros((2, 12, 12), np.uint8)
    predicted[2:10, 2:10], drawn[2:6, 2:10], drawn[6:] = 1, 1, IGNORE
    assert frame_distances(predicted, drawn, ("a",)) == {"a": (0, 0, 0)}
