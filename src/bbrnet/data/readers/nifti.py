"""NIfTI, through nibabel."""

import math
import re
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from bbrnet.data.readers.volume import Volume

_MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}
_SECONDS = {8: 1.0, 16: 0.001}


class Nifti(Volume):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._image: Any = nibabel.load(path)
        header, sizes = self._image.header, self._image.shape
        units = int(header["xyzt_units"])
        steps = [abs(float(step)) for step in header["pixdim"][1:]]
        # A fifth axis is the standard's place for a pixel's components.
        axes = sizes[:4] if len(sizes) == 5 and sizes[4] in (3, 4) else sizes
        scale = _MILLIMETRES.get(units & 7, 1)
        self._set_axes(axes, [step * scale for step in steps], has_unit=units & 7 in _MILLIMETRES)
        claimed = math.prod(sizes) * header.get_data_dtype().itemsize + self._image.dataobj.offset
        self._check_bytes(claimed, path, compressed=path.suffix.lower() == ".gz")
        if self.timed and units & 56 in _SECONDS and 0 < (interval := steps[3] * _SECONDS[units & 56]) < 1:
            self.frame_rate = 1 / interval
        if (affine := self._image.affine)[:3, 3].any() and header["qform_code"] + header["sform_code"] > 0:
            self.axes = "".join(code or "?" for code in nibabel.aff2axcodes(np.nan_to_num(affine)))
        if _is_cardiacnet(path):
            self.turned, self.timed, self.spacing, self.axes = True, True, None, None

    def to_stored(self, frames: np.ndarray) -> np.ndarray:
        return super().to_stored(frames).T

    def _load(self) -> np.ndarray:
        array = np.asarray(self._image.dataobj)
        if array.dtype.names:
            return structured_to_unstructured(array.T)
        return np.moveaxis(array.T, 0, -1) if array.ndim > len(self._sizes) else array.T


def _is_cardiacnet(path: Path) -> bool:
    """Only its place tells that a file is CardiacNet's, and `predict` must turn it as training did."""
    pattern = r"/(non-)?(pah|asd)/[^/]+_(image|label)\.nii(\.gz)?(/[^/]+)?$"
    return bool(re.search(pattern, path.absolute().as_posix().lower()))
