"""A site's frames at the network's size."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from bbrnet.data.frames import Sample, Split


@dataclass(frozen=True, eq=False)
class Prepared:
    samples: list[Sample]
    """Their arrays are read-only views on the cache."""
    structures: tuple[str, ...]
    """Those that are drawn for a training or validation patient."""

    def split(self, split: Split) -> list[Sample]:
        return [sample for sample in self.samples if sample.frame.split == split]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the training and validation data. It does not depend on where the site's folder is."""
        digest = hashlib.sha256(repr(self.structures).encode())
        for sample in self.samples:
            if (frame := sample.frame).split != "test":
                digest.update(repr((frame.patient, frame.case, frame.index, frame.split, frame.digest)).encode())
                digest.update(sample.mask.data)
        return digest.hexdigest()[:32]
