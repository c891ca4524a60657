"""A NumPy file, written as its frames come."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bbrnet.data.writers import Write


@contextmanager
def write_float16(path: Path, shape: tuple[int, ...]) -> Iterator[Write]:
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f2", "fortran_order": False, "shape": shape})
        yield lambda frame: file.write(frame.astype("<f2").tobytes())
