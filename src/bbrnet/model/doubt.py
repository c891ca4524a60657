"""Which frames look unlike every site that a model has learnt.

A site is summed up by the mean and covariance of a few image statistics. They do not depend on the network, so they
stay true through updates with no image kept, and they hold nothing for any one patient.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bbrnet.data.frames import Pixels, Sample, Shape

Floats = NDArray[np.floating]

_MOST_FRAMES = 512
_SIDE = 128
_FOLDS = 5
_SHRINKAGE = 0.1
_SMALLEST_SPREAD = 0.02
_MARGIN = 1.15


def build_profile(previous: Mapping[str, np.ndarray], site: str, samples: Sequence[Sample]) -> dict[str, np.ndarray]:
    """Add a site, from its frames at the network's shape, to the profile of the version before."""
    chosen = [samples[place] for place in np.random.default_rng(0).permutation(len(samples))[:_MOST_FRAMES]]
    looks = describe(np.stack([sample.image for sample in chosen]))
    mean, whitening = _fit(looks)
    limit = _limit(looks, [sample.frame.patient for sample in chosen])
    return {**previous, f"mean/{site}": mean, f"whitening/{site}": whitening / limit}


def novelty(profile: Mapping[str, np.ndarray], images: Pixels, shape: Shape) -> Floats:
    """How far each image is from the nearest learnt site, seen at the network's `shape`. Above 1 it is unfamiliar."""
    looks = describe(_resized(images, shape, Image.Resampling.BILINEAR))
    sites = [key.removeprefix("mean/") for key in profile if key.startswith("mean/")]
    return np.min([_distance(looks, profile[f"mean/{site}"], profile[f"whitening/{site}"]) for site in sites], axis=0)


def describe(images: Pixels) -> Floats:
    """For each image: where it is bright, how its grey values are spread, and its texture at five scales."""
    level = _resized(images, (_SIDE, _SIDE), Image.Resampling.BOX).astype(np.float32) / 255
    greys = np.sort(level[:, ::2, ::2].reshape(len(level), -1), axis=1)
    octile = greys.shape[1] // 8
    parts = [greys[:, octile // 2 :: octile]]
    for _ in range(5):
        steps = [np.abs(np.diff(level, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)]
        parts.append(np.log(np.column_stack(steps) + 1e-3))
        level = (level[:, ::2, ::2] + level[:, ::2, 1::2] + level[:, 1::2, ::2] + level[:, 1::2, 1::2]) / 4
    return np.hstack([*parts, np.sqrt(level).reshape(len(level), -1)]).astype(np.float64)


def _resized(images: Pixels, shape: Shape, method: Image.Resampling) -> Pixels:
    return np.stack([np.asarray(Image.fromarray(image).resize(shape[::-1], method)) for image in images])


def _fit(looks: Floats) -> tuple[Floats, Floats]:
    """The mean, and the matrix that turns a difference from it into a Mahalanobis distance."""
    mean = looks.mean(axis=0)
    covariance = (looks - mean).T @ (looks - mean) / len(looks)
    covariance += np.diag(_SHRINKAGE * covariance.diagonal() + _SMALLEST_SPREAD**2)
    return mean, np.ascontiguousarray(np.linalg.cholesky(np.linalg.inv(covariance)))


def _distance(looks: Floats, mean: Floats, whitening: Floats) -> Floats:
    return np.linalg.norm((looks - mean) @ whitening, axis=1)


def _limit(looks: Floats, patients: list[str]) -> float:
    """A distance that few frames of the site's unseen patients reach, found by leaving patients out in turn."""
    folds = np.unique(patients, return_inverse=True)[1] % _FOLDS
    chance = np.sqrt(looks.shape[1])  # What a Gaussian gives; a handful of patients may suggest far less.
    if not folds.any():
        return float(_MARGIN * chance)
    left_out = [_distance(looks[folds == fold], *_fit(looks[folds != fold])) for fold in np.unique(folds)]
    return float(_MARGIN * max(np.percentile(np.concatenate(left_out), 97.5), chance))
