"""Inference: frames of any size in, labels of that size out."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from bbrnet.data.frames import Pixels, Sample, Shape, renumber
from bbrnet.networks.base import Network, Output
from bbrnet.networks.hardware import best_device, keep_freed_memory
from bbrnet.networks.unet import Conv

_BATCH_PIXELS = 1 << 19


class Segmenter:
    """A frozen float32 copy of a network, on the best device. If `quick`, it takes one look at each frame."""

    def __init__(self, network: Network, *, quick: bool = False) -> None:
        self.quick = quick
        keep_freed_memory()
        self.device = best_device()
        self.structures = network.structures
        self.network = deepcopy(network).eval().requires_grad_(False)
        for block in self.network.modules():
            if isinstance(block, Conv) and isinstance(block[0], nn.Conv2d) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()
        self.network.to(self.device)

    @torch.inference_mode()
    def run(self, images: np.ndarray) -> Output:
        """The network's output for (N, H, W) grey values."""
        grey = torch.from_numpy(images.astype(np.float32))[:, None].to(self.device)
        return self.network(self.network.resize_input(grey)) if self.quick else self.network.infer(grey)

    @torch.inference_mode()
    def label_output(self, output: Output, shape: Shape) -> Pixels:
        """Eq. 4, at `shape`."""
        return most_likely(self.network.resize_logits(output.logits.contiguous(), shape)).cpu().numpy()

    def labels(self, images: np.ndarray) -> Pixels:
        return self.label_output(self.run(images), images.shape[1:])

    def segment(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Pixels]]:
        """Each sample with its predicted labels, numbered like its mask. They run in order, in batches of one size."""
        for shape, alike in groupby(samples, lambda sample: sample.image.shape):
            size = max(1, _BATCH_PIXELS // max(shape[0] * shape[1], self.network.shape[0] * self.network.shape[1]))
            while batch := list(islice(alike, size)):
                for sample, labels in zip(batch, self.labels(np.stack([each.image for each in batch])), strict=True):
                    yield sample, renumber(labels, self.structures, sample.structures)


def most_likely(logits: Tensor) -> Tensor:
    """The uint8 argmax over channels, plane by plane: torch's own is many times slower on a CPU for so few."""
    best = logits[:, 0].clone()
    labels = torch.zeros_like(best, dtype=torch.uint8)
    for value in range(1, logits.shape[1]):
        torch.maximum(labels, (logits[:, value] > best).view(torch.uint8) * value, out=labels)
        torch.maximum(best, logits[:, value], out=best)
    return labels
