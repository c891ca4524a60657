"""What a layout finds in a folder, before any pixel is decoded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bbrnet.data.frames import Split
from bbrnet.data.legend import Legend
from bbrnet.data.problems import Problem

Stack = Literal["clips", "volumes"]
Outline = tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class Source:
    """All that decides a case's pixels. With its files' times and sizes, it is the case's key in the cache."""

    image: Path
    masks: tuple[Path, ...] = ()
    """Several masks are laid over each other."""
    outlines: tuple[tuple[int, Outline], ...] = ()
    """In place of masks: frame numbers, each with a polygon of (x, y) points that has the value 1."""
    segments: tuple[tuple[str, int], ...] = ()
    """The mask value of each structure that DICOM Segmentations name."""
    stack: Stack | None = None
    """An empty mask is undrawn in a clip, and background in a volume. None leaves it to the files."""
    first_channel: bool = False
    """Whether the image has one more axis, of channels."""
    thin_structures: bool = False
    """Whether thin rims in a mask are known to be anatomy, and no sign of smooth resizing."""
    skip_ends: bool = False
    scored: Literal["all", "ends", "none"] = "all"
    known_faults: bool = False
    """Whether the data set is published with some damaged masks. Such a case is left out rather than refused."""


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    source: Source
    patient: str = ""
    """Empty where a layout does not know. In a Site it is always set."""
    split: Split | None = None
    """As the site gives it. `Site.splits` has the split in use."""
    spacing: tuple[float, float] | None = None
    """Overrides the file's own."""
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Found:
    layout: str
    legend: Legend = field(default_factory=Legend.automatic)
    cases: list[Case] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    segments: dict[Path, dict[int, str]] = field(default_factory=dict)
    """The names of each DICOM Segmentation's segments."""

    def complain(self, file: Path, message: str) -> None:
        self.problems.append(Problem(str(file), message))

    def leave_out(self, file: Path, message: str) -> None:
        self.problems.append(Problem(str(file), message, fatal=False))


def some(names: list[str], most: int = 5) -> str:
    """The first few names, for a note."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
