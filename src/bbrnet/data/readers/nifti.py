"""NIfTI, through nibabel."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import nibabel
import numpy as np
from nibabel.openers import ImageOpener
from nibabel.volumeutils import apply_read_scaling
from numpy.lib.recfunctions import structured_to_unstructured

from bbrnet.data.readers.volume import Volume

_MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}
_SECONDS = {8: 1.0, 16: 0.001}


class Nifti(Volume):
    def __init__(self, path: Path) -> None:
        self.path = path
        image = cast(nibabel.Nifti1Image, nibabel.load(path))
        self._proxy = cast(Any, image.dataobj)
        header, sizes = image.header, image.shape
        units = int(header["xyzt_units"])
        steps = [abs(float(step)) for step in header["pixdim"][1:]]
        # A fifth axis is the standard's place for a pixel's components.
        axes = sizes[:4] if len(sizes) == 5 and sizes[4] in (3, 4) else sizes
        scale = _MILLIMETRES.get(units & 7, 1)
        oriented = header["qform_code"] + header["sform_code"] > 0
        # ITK writes millimetres as the unit of any array, so the unit alone says nothing.
        self.placed = bool(oriented and image.affine[:3, 3].any())
        self._set_axes(axes, [step * scale for step in steps], has_unit=self.placed and units & 7 in _MILLIMETRES)
        claimed = math.prod(sizes) * header.get_data_dtype().itemsize + self._proxy.offset
        self._check_bytes(claimed, path, compressed=path.suffix.lower() == ".gz")
        if self.timed and units & 56 in _SECONDS and 0 < (interval := steps[3] * _SECONDS[units & 56]) < 1:
            self.frame_rate = 1 / interval
        if oriented:
            self.axes = "".join(code or "?" for code in nibabel.aff2axcodes(np.nan_to_num(image.affine)))
        if _is_cardiacnet(path):
            self.turned, self.timed, self.spacing, self.axes = True, True, None, None

    def to_stored(self, frames: np.ndarray) -> np.ndarray:
        return super().to_stored(frames).T

    def _stored_frames(self) -> Iterator[np.ndarray]:
        proxy = self._proxy
        if len(proxy.shape) > len(self._sizes):
            yield from np.moveaxis(np.asarray(proxy).T.reshape(proxy.shape[-1], -1, *self.shape), 0, -1)
            return
        with ImageOpener(str(self.path)) as file:
            file.seek(proxy.offset)
            for place in range(self.count):
                data = file.read(math.prod(self.shape) * proxy.dtype.itemsize)
                while place == self.count - 1 and file.read(1 << 20):
                    pass  # gzip checks its sum only at the end of the file.
                frame = np.frombuffer(data, proxy.dtype).reshape(self.shape)
                if frame.dtype.names:
                    yield structured_to_unstructured(frame)
                else:
                    yield apply_read_scaling(frame, proxy.slope, proxy.inter)


def _is_cardiacnet(path: Path) -> bool:
    """Only its place tells that a file is CardiacNet's, and `predict` must turn it as training did."""
    pattern = r"/(non-)?(pah|asd)/[^/]+_(image|label)\.nii(\.gz)?(/[^/]+)?$"
    return bool(re.search(pattern, path.absolute().as_posix().lower()))
