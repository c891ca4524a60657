"""A DICOM file's stored frames, by whichever library decodes its compression."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
from pydicom.encaps import generate_frames
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.uid import JPEGBaseline8Bit, JPEGExtended12Bit, JPEGLossless, JPEGLosslessSV1

from bbrnet.data.problems import FileError


def decode_frames(path: Path, header: pydicom.Dataset, count: int) -> Iterator[np.ndarray]:
    syntax = header.file_meta.TransferSyntaxUID
    plain = header.BitsAllocated == 8 and not header.PhotometricInterpretation.startswith("YBR")
    if syntax in (JPEGLossless, JPEGLosslessSV1) and plain:
        return _lossless_jpeg(path, count, "gray" if header.SamplesPerPixel == 1 else "rgb24")
    with suppress(NotImplementedError):
        plugins = set(get_decoder(syntax).available_plugins)
        if syntax == JPEGExtended12Bit and header.BitsStored != 8:
            plugins.discard("pillow")  # It offers this syntax, but reads only 8 bits.
        if plugins or not syntax.is_compressed:
            # Decoders differ in their rounding, and a frame's digest must not depend on which are installed.
            plugin = "pillow" if syntax == JPEGBaseline8Bit else ""
            source = pydicom.dcmread(path) if syntax.is_deflated else path
            return iter_pixels(source, decoding_plugin=plugin, allow_excess_frames=False, transfer_syntax_uid=syntax)
    remedy = "Export it uncompressed" + (", or install pylibjpeg[libjpeg]." if "JPEG" in syntax.name else ".")
    raise FileError(path, f"is compressed as {syntax.name}, which cannot be decoded here. {remedy}")


def _lossless_jpeg(path: Path, count: int, pixel_format: str) -> Iterator[np.ndarray]:
    """Scanners often write this, and pydicom's usual decoder for it is under the GPL."""
    import av

    codec = av.CodecContext.create("mjpeg", "r")
    codec.options = {"err_detect": "explode"}
    for data in generate_frames(pydicom.dcmread(path, force=True).PixelData, number_of_frames=count):
        yield codec.decode(av.Packet(data))[0].to_ndarray(format=pixel_format)
