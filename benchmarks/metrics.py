"""Dice and HD95 for many masks, beside MONAI's metrics."""

import time
from pathlib import Path

import numpy as np
import torch
from monai.metrics import compute_dice, compute_hausdorff_distance
from monai.networks import one_hot
from PIL import Image

from bbrnet.metrics.dice import frame_dice
from bbrnet.metrics.distances import frame_distances

STRUCTURES = ("left_ventricle", "myocardium", "left_atrium")
SPACING = (0.4, 0.6)


def measure(site: Path, masks: int = 1000) -> dict:
    """Score `masks` masks of a site that draws three structures, each against a copy that is a few pixels off."""
    paths = sorted((site / "masks").glob("*.png"))
    drawn = [np.array(Image.open(paths[place % len(paths)])) for place in range(masks)]
    shifts = np.random.default_rng(0).integers(-4, 5, (masks, 2))
    pairs = [(np.roll(mask, shift, (0, 1)), mask) for mask, shift in zip(drawn, shifts, strict=True)]
    seconds, scores = {}, {}
    for name, score in (("bbrnet", _ours), ("monai", _monai)):
        score(*pairs[0])
        start = time.perf_counter()
        scores[name] = np.array([score(*pair) for pair in pairs])
        seconds[name] = time.perf_counter() - start
    return {
        "masks": masks,
        "seconds": seconds,
        "ratio": seconds["monai"] / seconds["bbrnet"],
        "largest_difference": float(np.abs(scores["bbrnet"] - scores["monai"]).max()),
    }


def _ours(predicted: np.ndarray, drawn: np.ndarray) -> list[float]:
    distances = frame_distances(predicted, drawn, STRUCTURES, SPACING)
    return [*frame_dice(predicted, drawn, STRUCTURES).values(), *(each.hd95 for each in distances.values())]


def _monai(predicted: np.ndarray, drawn: np.ndarray) -> list[float]:
    pair = [one_hot(torch.from_numpy(mask)[None, None], len(STRUCTURES) + 1) for mask in (predicted, drawn)]
    dice = compute_dice(*pair, include_background=False)
    hd95 = compute_hausdorff_distance(*pair, percentile=95, spacing=SPACING)
    return torch.cat((dice[0], hd95[0])).tolist()
