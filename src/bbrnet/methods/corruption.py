"""Section 5.8: spoil the masks that memory is built from."""

from dataclasses import replace

import numpy as np

from bbrnet.data.frames import IGNORE, Sample


def corrupt(sample: Sample, severity: int, rng: np.random.Generator) -> Sample:
    """Shift, erode or dilate each structure by 1 to `severity` pixels at 256x256."""
    from scipy import ndimage

    shape = np.array(sample.mask.shape)
    mask = np.zeros_like(sample.mask)
    for value in range(1, len(sample.structures) + 1):
        region = sample.mask == value
        # Rounding at random keeps the mean distance right at sizes other than 256.
        reach = (rng.integers(1, severity + 1) * shape / 256 + rng.random()).astype(int)
        match rng.integers(3):
            case 0:
                direction = np.subtract(divmod(rng.choice([0, 1, 2, 3, 5, 6, 7, 8]), 3), 1)
                region = ndimage.shift(region, direction * reach, order=0)
            case 1:
                region = ndimage.minimum_filter(region, 2 * reach + 1)
            case _:
                region = ndimage.maximum_filter(region, 2 * reach + 1)
        mask[region] = value
    mask[sample.mask == IGNORE] = IGNORE
    return replace(sample, mask=mask)
