"""Small frames made in memory."""

import numpy as np

from bbrnet.data.frames import Frame, Sample
from bbrnet.methods.lesson import Lesson
from bbrnet.methods.settings import LossSettings, MemorySettings
from bbrnet.networks.table import NetworkSettings, build_network


def sample(mask, structures=("a", "b"), *, site="site", patient="p", case="case", image=None):
    mask = np.asarray(mask, np.uint8)
    image = np.minimum(mask, 3) * 80 if image is None else image
    return Sample(Frame(site, patient, case, 0, "train", mask.shape, f"{site}/{case}"), image, mask, structures)


def disc(radius, *, side=64, centre=(32, 32), ragged=0.0):
    y, x = np.mgrid[:side, :side] - np.array(centre)[:, None, None]
    return (np.hypot(y, x) < radius + ragged * np.sin(23 * np.arctan2(y, x))).astype(np.uint8)


def small_network(structures=("a", "b"), **settings):
    return build_network(NetworkSettings(**{"size": 32, "widths": (8, 16), **settings}), structures)


def lesson(samples, network=None, *, previous=None, replayed=(), state=None, seed=0, **loss):
    network = network or small_network(samples[0].structures)
    rng = np.random.default_rng(seed)
    return Lesson(samples, network, previous, list(replayed), state or {}, MemorySettings(), LossSettings(**loss), rng)
