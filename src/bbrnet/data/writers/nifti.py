"""NIfTI labels under their image's own header, written as their frames come."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from bbrnet.data.readers.nifti import Nifti
from bbrnet.data.writers import Maker, Write, ending


@contextmanager
def write_labels(clip: Nifti, base: Path, maker: Maker) -> Iterator[Write]:
    header = _header(clip, len(maker.structures))
    packed = clip.path.suffix.lower() == ".gz"
    path = ending(base, ".nii.gz" if packed else ".nii")
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) if packed else path.open("wb") as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        # Upright frames, one after another, are in the file's own order of voxels.
        yield lambda frame: file.write((frame[::-1, ::-1] if clip.turned else frame).tobytes())


def _header(clip: Nifti, structures: int) -> Any:
    """Both of the image's transforms stay as they are, as viewers differ on which to use."""
    image: Any = nibabel.load(clip.path)
    header = image.header.copy()
    header.extensions.clear()
    if np.prod(image.shape) > clip.count * np.prod(clip.shape):
        header["dim"][0], header["dim"][5] = 4, 1  # The fifth axis held colours.
    header.set_data_dtype(np.uint8)
    header.set_slope_inter(1, 0)
    header.set_intent("label")
    header.set_data_offset(header.single_vox_offset)
    header["cal_min"], header["cal_max"] = 0, structures
    # Converters put patients' names in these.
    for text in {"descrip", "aux_file", "db_name", "data_type", "unused_str"} & set(header):
        header[text] = b""
    return header
