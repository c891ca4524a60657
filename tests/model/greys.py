"""A version whose right answer is known for any picture: grey 80 is label 1, and grey 160 is label 2."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

from bbrnet.data.frames import Frame, Sample
from bbrnet.model.doubt import build_profile
from bbrnet.networks.base import Network, Output

STRUCTURES = ("left_ventricle", "myocardium")
SHAPE = (48, 64)


class Greys(Network):
    def forward(self, grey):
        return Output(-(grey - torch.tensor([0.0, 80, 160])[:, None, None]).abs() / 8)

    def resize_input(self, grey):
        return grey


def heart(size=1.0, shape=SHAPE):
    """Labels with no symmetry: an off-centre ellipse with semi-axes of 20 and 10 times `size`, and a corner block."""
    y, x = np.indices(shape)
    labels = (((y - 23) / 20) ** 2 + ((x - 36) / 10) ** 2 <= size**2).astype(np.uint8)
    labels[2:6, 3:12] = 2
    return labels


def beat(count=9):
    """Fullest in frame 2, and emptiest in frame 6 at 0.8 of that size."""
    return np.stack([heart(0.9 + 0.1 * np.cos((frame - 2) * np.pi / 4)) for frame in range(count)])


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def samples(images, site="site"):
    frames = [Frame(site, f"p{n}", f"c{n}", 0, "train", image.shape, str(n)) for n, image in enumerate(images)]
    return [Sample(frame, image, np.zeros_like(image), ()) for frame, image in zip(frames, images, strict=True)]


def version(structures=STRUCTURES, trained=None):
    profile = build_profile({}, "site", samples(80 * beat()))
    network = Greys(structures, SHAPE)
    known = {"trained": trained or {}, "aliases": lambda site, marks: {site}, "trained_marks": set()}
    return SimpleNamespace(number=3, network=network, profile=profile, folder=Path("model"), **known)
