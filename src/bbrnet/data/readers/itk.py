"""MetaImage (mhd, mha) and NRRD, through SimpleITK."""

import math
import re
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from bbrnet.data.problems import FileError
from bbrnet.data.readers.headers import check_header, data_file, text_header
from bbrnet.data.readers.volume import Volume

_ONE_AT_A_TIME = threading.Lock()
"""Both parsers keep global state."""


class Itk(Volume):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader = reader = sitk.ImageFileReader()
        reader.SetImageIO("MetaImageIO" if path.suffix.lower() in (".mhd", ".mha") else "NrrdImageIO")
        reader.SetFileName(str(path))
        check_header(path)
        with _ONE_AT_A_TIME:
            reader.ReadImageInformation()
        channels = reader.GetNumberOfComponents()
        if channels not in (1, 3, 4) or (channels > 1 and reader.HasMetaDataKey("Segment0_Layer")):
            raise FileError(path, f"has {channels} layers a pixel. Export it as one label map, or one grey image.")
        self.placed = any(reader.GetOrigin())
        self._set_axes(reader.GetSize(), reader.GetSpacing(), has_unit=self.placed)
        if not (data := data_file(path)).is_file():
            raise FileError(data, f"is missing, and holds the pixels of {path.name}. Put it beside that file.")
        pixel = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID(), channels)).nbytes
        packed = re.search(r"(?im)^(CompressedData\s*=\s*t|encoding:\s*(?!raw)\w)", text_header(path))
        self._check_bytes(math.prod(self._sizes) * pixel, data, compressed=bool(packed))
        if reader.GetDimension() == 3:
            self.axes = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(reader.GetDirection())

    def _stored_frames(self) -> Iterator[np.ndarray]:
        with _ONE_AT_A_TIME:
            array = sitk.GetArrayFromImage(self._reader.Execute())
        return iter(array.reshape(-1, *self.shape, *array.shape[len(self._sizes) :]))
