"""MetaImage and NRRD labels on their image's own grid."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from bbrnet.data.readers import Clip
from bbrnet.data.writers import Maker, Write, ending


@contextmanager
def write_labels(clip: Clip, base: Path, maker: Maker) -> Iterator[Write]:
    """SimpleITK writes an image whole, so the labels are gathered first, at a byte a pixel."""
    frames: list[np.ndarray] = []
    yield frames.append
    source = sitk.ImageFileReader()
    source.SetFileName(str(clip.path))
    suffix = clip.path.suffix.lower().replace("nhdr", "nrrd")
    source.SetImageIO("NrrdImageIO" if suffix == ".nrrd" else "MetaImageIO")
    source.ReadImageInformation()
    if suffix == ".mhd" and ("%" in str(base) or base.name.startswith("LIST")):
        suffix = ".mha"  # ITK would take the data file's path for a pattern, or a list, of slices.
    labels = sitk.GetImageFromArray(clip.to_stored(np.stack(frames)), isVector=False)
    labels.SetOrigin(source.GetOrigin())
    labels.SetSpacing(source.GetSpacing())
    labels.SetDirection(source.GetDirection())
    try:
        sitk.WriteImage(labels, ending(base, suffix), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(str(error).strip().splitlines()[-1]) from error
