"""Any pixel values to grey from 0 to 255."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from bbrnet.data.frames import Pixels

_WINDOW_PERCENTILES = (0.5, 99.5)
_WINDOW_SAMPLE = 1 << 20
_OVERSHOOT = 0.25
"""How far cubic resizing takes an image beyond 0 and 1."""
_DIMMEST_WHITE = 32
"""Fractions that stay below this are on some other scale than 0 to 255, such as logarithms or z-scores."""


def luminance(frame: np.ndarray) -> np.ndarray:
    """One plane from a frame with or without channels. Alpha is dropped."""
    if frame.ndim == 2:
        return frame
    if frame.shape[2] < 3:
        return frame[..., 0]
    if frame.dtype == np.uint8:
        return np.asarray(Image.fromarray(frame[..., :3]).convert("L"))
    grey = frame[..., :3] @ np.array([0.299, 0.587, 0.114])
    return (grey if frame.dtype.kind == "f" else grey.round()).astype(frame.dtype)


def grey_scale(values: np.ndarray) -> Callable[[np.ndarray], Pixels]:
    """The conversion that suits all of `values`, so that a clip's frames keep their relative brightness."""
    if values.dtype == np.uint8:
        return np.ascontiguousarray
    low, high = _black_and_white(values)

    def convert(frame: np.ndarray) -> Pixels:
        scaled = (frame.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
        # fmax, unlike clip, turns NaN into black.
        return np.ascontiguousarray(np.fmin(np.fmax(scaled, 0), 255).round(), np.uint8)

    return convert


def summary(plane: np.ndarray, count: int) -> np.ndarray:
    """Enough of one of `count` planes for `grey_scale`: its extremes and a sample."""
    flat = plane.ravel()
    return np.concatenate(
        [flat[:: count * flat.size // _WINDOW_SAMPLE | 1], [np.fmin.reduce(flat), np.fmax.reduce(flat)]]
    )


def _black_and_white(values: np.ndarray) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        finite = values[np.isfinite(values)]
        return _black_and_white(finite) if finite.size else (0, 255)
    small = values.dtype.kind in "fb" and high < _DIMMEST_WHITE
    if small and low > -_OVERSHOOT and high < 1 + _OVERSHOOT:
        return 0, 1
    if low > -0.5 and high < 255.5 and not (small and (values % 1).any()):
        return 0, 255
    flat = values.ravel(order="K")
    sample = flat[:: flat.size // _WINDOW_SAMPLE | 1]
    if low >= 0 and values.dtype.kind in "iu":
        for widened_by in (257, 256):
            if high <= 255 * widened_by and not (sample.astype(np.int64) % widened_by).any():
                return 0, 255 * widened_by
    if values.dtype.kind == "u":
        return 0, 2 ** int(high).bit_length() - 1
    dark, bright = np.percentile(sample.astype(np.float64), _WINDOW_PERCENTILES)
    return (dark, bright) if bright > dark else (low, max(high, low + abs(low)))
