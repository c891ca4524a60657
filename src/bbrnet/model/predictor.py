"""A clip's frames in, and for each its labels and how far to trust them."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from bbrnet.data.frames import Pixels, Shape
from bbrnet.data.readers import Clip
from bbrnet.metrics.edges import edges
from bbrnet.model.confidence import confidence
from bbrnet.model.doubt import novelty
from bbrnet.networks.base import Output
from bbrnet.networks.segmenter import Segmenter

if TYPE_CHECKING:
    from bbrnet.model.loaded import Loaded

_BATCH_PIXELS = 1 << 21
_BATCH_NETWORK_PIXELS = 1 << 19


class Outlined(NamedTuple):
    """One frame, at its own size."""

    image: Pixels
    labels: Pixels
    confidence: float
    structure_confidence: list[float]
    novelty: float
    probabilities: NDArray[np.float32] | None
    boundary: NDArray[np.bool_] | None


class Predictor:
    def __init__(self, loaded: "Loaded", *, probabilities: bool = False, boundary: bool = False) -> None:
        self.segmenter, self.profile = Segmenter(loaded.network), loaded.profile
        self.network = self.segmenter.network
        self.probabilities, self.boundary = probabilities, boundary

    def batches(self, clip: Clip) -> Iterator[list[Outlined]]:
        """A few frames at a time, so that a clip's length does not matter."""
        size = min(_BATCH_PIXELS // math.prod(clip.shape), _BATCH_NETWORK_PIXELS // math.prod(self.network.shape))
        frames = clip.frames()

        def read() -> tuple[Pixels, list[float]] | None:
            if not (batch := list(islice(frames, max(size, 1)))):
                return None
            images = np.stack(batch)
            return images, novelty(self.profile, images, self.network.shape).tolist()

        # Decoding releases the GIL, so the next batch is read while this one is segmented.
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(read)
            while ready := coming.result():
                coming = pool.submit(read)
                yield self._outline(*ready)

    @torch.inference_mode()
    def _outline(self, images: Pixels, novelties: list[float]) -> list[Outlined]:
        output, shape = self.segmenter.run(images), images.shape[1:]
        overall, each = (values.tolist() for values in confidence(output.logits.contiguous()))
        outlined = []
        # One frame's logits stay in the processor's cache at full size; a batch's do not.
        for place, image in enumerate(images):
            frame = output.rows(slice(place, place + 1))
            labels = self.segmenter.label_output(frame, shape)[0]
            probabilities = self._probabilities(frame, shape) if self.probabilities else None
            boundary = self._boundary(frame, labels) if self.boundary else None
            doubt = overall[place], each[place], novelties[place]
            outlined.append(Outlined(image, labels, *doubt, probabilities, boundary))
        return outlined

    def _probabilities(self, frame: Output, shape: Shape) -> NDArray[np.float32]:
        return self.network.resize_logits(frame.logits.contiguous(), shape)[0].softmax(0).cpu().numpy()

    def _boundary(self, frame: Output, labels: Pixels) -> NDArray[np.bool_]:
        """The boundary head's answer. Where there is none, or it is too coarse to draw a line, the labels' edges."""
        if frame.boundary is None or frame.boundary.shape[2:] != self.network.shape:
            return edges(labels)
        return (self.network.resize_logits(frame.boundary, labels.shape)[0, 0] > 0).cpu().numpy()
