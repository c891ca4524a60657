"""PNG, JPEG, BMP and TIFF."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from bbrnet.data.problems import FileError
from bbrnet.data.readers.clip import MAX_SIDE, Clip

# Files often have the wrong one of these extensions. No other decoder is let loose on them.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B"}
_SMALL_FILE = 4 << 20


class Picture(Clip):
    def __init__(self, path: Path) -> None:
        self.path = path
        # One read is much quicker than Pillow's many small ones, above all on a network drive.
        self._data = path.read_bytes() if path.stat().st_size < _SMALL_FILE else None
        with self._open() as image:
            columns, rows = image.size
            if _orientation(image) > 4:
                rows, columns = columns, rows
            self._set_size(getattr(image, "n_frames", 1) if image.format == "TIFF" else 1, rows, columns)
            self.lossy = image.format in ("JPEG", "MPO")

    def _open(self) -> Image.Image:
        try:
            return Image.open(self.path if self._data is None else BytesIO(self._data), formats=_FORMATS)
        except Image.DecompressionBombError as error:
            message = f"claims more pixels than the limit of {MAX_SIDE} a side. Shrink or crop it."
            raise FileError(self.path, message) from error
        except Image.UnidentifiedImageError as error:
            message = "is empty, cut short, or not a PNG, JPEG, BMP or TIFF picture. Copy or export it again."
            raise FileError(self.path, message) from error

    def _pages(self) -> Iterator[Image.Image]:
        with self._open() as image:
            size = image.size
            for page in range(self.count):
                image.seek(page)
                if image.size != size:
                    raise FileError(self.path, "has pages of different sizes. Save each as a file of its own.")
                yield ImageOps.exif_transpose(image) if _orientation(image) > 1 else image

    def _decode(self) -> Iterator[np.ndarray]:
        return map(_values, self._pages())

    def _readings(self) -> Iterator[tuple[np.ndarray, ...]]:
        for page in self._pages():
            if page.mode != "P":
                yield (_values(page),)
            else:
                # A mask that is all index 0 is empty, whichever colour its palette gives the background.
                yield (_values(page), indices) if (indices := np.asarray(page)).any() else (indices,)


def _orientation(image: Image.Image) -> int:
    """EXIF's number for how a viewer turns the picture. Pillow turns a TIFF by itself."""
    return image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1


def _values(image: Image.Image) -> np.ndarray:
    if image.mode in _PLAIN_MODES:
        return np.asarray(image)
    return np.asarray(image.convert("L" if image.mode == "1" else "RGBA"))
