"""One PNG a frame."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from bbrnet.data.readers import Clip
from bbrnet.data.writers import Maker, Write, frame_path


def write_labels(clip: Clip, base: Path, maker: Maker) -> AbstractContextManager[Write]:
    return write_pictures(clip, base)


@contextmanager
def write_pictures(clip: Clip, base: Path) -> Iterator[Write]:
    places = count()

    def write(frame: np.ndarray) -> None:
        path = frame_path(base, ".png", next(places), clip.count)
        Image.fromarray(frame).save(path, compress_level=1, compress_type=zlib.Z_RLE)

    yield write
