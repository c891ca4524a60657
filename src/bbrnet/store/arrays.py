"""Arrays and frames as safetensors bytes, which load without running code."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np
from safetensors.numpy import load, save

from bbrnet.data.frames import Frame, Sample
from bbrnet.store.folder import Folder
from bbrnet.store.records import Role, StoredFrame
from bbrnet.store.writer import Writer

Arrays = dict[str, np.ndarray]

_FRAME_FIELDS = [field.name for field in fields(Frame)]
# Any other column of cases.csv may say who the patient is, so it stays at the site.
_KEPT_COLUMNS = ("view", "phase")


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    """The bytes of a safetensors file."""
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def unpack(data: bytes) -> Arrays:
    """The arrays of a safetensors file."""
    return load(data)


def store_sample(writer: Writer, sample: Sample, role: Role, priority: float = 0.0) -> StoredFrame:
    """Put a frame's image and mask in the folder, and return what refers to them."""
    origin = {name: getattr(sample.frame, name) for name in _FRAME_FIELDS}
    origin["columns"] = {name: value for name, value in sample.frame.columns.items() if name in _KEPT_COLUMNS}
    file = writer.add_frame(pack({"image": sample.image, "mask": sample.mask}))
    return StoredFrame(role=role, structures=sample.structures, priority=priority, file=file, **origin)


def load_sample(folder: Folder, stored: StoredFrame) -> Sample:
    """The frame that `store_sample` stored."""
    arrays = unpack(folder.read_frame(stored.file))
    frame = Frame(**{name: getattr(stored, name) for name in _FRAME_FIELDS})
    return Sample(frame, arrays["image"], arrays["mask"], stored.structures)
