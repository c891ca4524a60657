"""Segment one array or file, in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike, NDArray
from PIL import Image

from bbrnet.data.case import Stack
from bbrnet.data.frames import Pixels
from bbrnet.data.paths import expanded
from bbrnet.data.readers import Clip, open_image, stem
from bbrnet.data.readers.clip import usable_spacing
from bbrnet.data.readers.grey import grey_scale, luminance
from bbrnet.errors import InputError
from bbrnet.metrics.exams import exam_ejection, phase_in, view_in
from bbrnet.metrics.simpson import Ejection, Rule, check_rule
from bbrnet.model.findings import Findings
from bbrnet.model.predictor import Predictor

if TYPE_CHECKING:
    from bbrnet.model.loaded import Loaded


@dataclass(frozen=True, eq=False)
class Prediction:
    labels: Pixels
    """Upright: (rows, columns) for a still, else (frames, rows, columns). Value `i + 1` is `structures[i]`."""
    structures: tuple[str, ...]
    probabilities: NDArray[np.float32] | None
    """Like `labels`, with an axis of channels before the rows, background first."""
    frames: Findings

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels.shape

    @property
    def confidence(self) -> float:
        """The mean over frames."""
        return self.frames.summary()["confidence"]

    @property
    def unfamiliar(self) -> bool:
        """Whether any frame is unlike every learnt site."""
        return any(self.frames.unfamiliar)

    def ejection(self, other_view: "Prediction | None" = None, rule: Rule = "textbook") -> Ejection | None:
        """A clip's volumes and ejection fraction; biplane with the other apical view. None if no beat was found."""
        check_rule(rule)
        views = {"this": self, "other": other_view} if other_view else {"this": self}
        exam = {(view, phase): each for view, clip in views.items() for phase, each in clip.frames.cavities.items()}
        return exam_ejection(exam, list(views), rule)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.labels, dtype, copy=copy)


def predict(
    loaded: "Loaded",
    image: ArrayLike | Path | str,
    *,
    spacing: tuple[float, float] | None = None,
    stacks: Stack | None = None,
    probabilities: bool = False,
) -> Prediction:
    """Segment a file, or an array of (rows, columns) or (frames, rows, columns), with or without colour channels."""
    check_stacks(stacks)
    clip = open_image(expanded(image)) if isinstance(image, str | Path) else _Array(_values(image))
    findings = Findings(loaded.network.structures, checked_spacing(spacing) or clip.spacing)
    labels = np.empty((clip.count, *clip.shape), np.uint8)
    maps = np.empty((clip.count, len(findings.structures) + 1, *clip.shape), np.float32) if probabilities else None
    batches = Predictor(loaded, probabilities=probabilities).batches(clip)
    for place, frame in enumerate(frame for batch in batches for frame in batch):
        findings.add(frame)
        labels[place] = frame.labels
        if maps is not None:
            maps[place] = frame.probabilities
    findings.finish(stem(clip.path), timed=is_timed(clip, stacks))
    still = clip.still if isinstance(clip, _Array) else clip.count == 1
    frames = 0 if still else slice(None)
    return Prediction(labels[frames], findings.structures, None if maps is None else maps[frames], findings)


def is_timed(clip: Clip, stacks: Stack | None) -> bool:
    """Whether a file's frames are a clip. A stack with geometry, or of one phase, is a volume unless named by view."""
    if stacks:
        return stacks == "clips"
    name = stem(clip.path)
    return clip.timed or bool(view_in(name)) or not (clip.spacing or clip.placed or phase_in(name))


def check_stacks(stacks: Stack | None) -> None:
    if stacks not in (None, *get_args(Stack)):
        raise InputError(f'stacks={stacks!r} is no kind of stack. Give "clips" or "volumes".')


def checked_spacing(spacing: tuple[float, float] | None) -> tuple[float, float] | None:
    if spacing is None:
        return None
    if np.shape(spacing) != (2,) or (usable := usable_spacing(*spacing)) is None:
        raise InputError(f"The spacing {spacing} cannot be used. Give two positive numbers of millimetres: y, then x.")
    return usable


def _values(image: object) -> np.ndarray:
    if isinstance(image, torch.Tensor):
        return (image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)
    if isinstance(image, Image.Image) and (image.mode == "P" or len(image.getbands()) > 1):
        image = image.convert("RGBA")  # Its own values may be a palette's indices, or inks.
    try:
        return np.asarray(image)
    except ValueError as error:
        raise InputError("The frames are not all of one size. Give each size to a call of its own.") from error


class _Array(Clip):
    def __init__(self, array: np.ndarray) -> None:
        self.path = Path("array")
        channels = array.ndim == 4 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))
        if array.dtype.kind not in "buif" or array.ndim not in (2, 3, 4) or (channels and array.shape[-1] > 4):
            raise InputError(
                f"An array of {array.dtype} with the shape {array.shape} is not an image. Give numbers as "
                "(rows, columns) or (frames, rows, columns), with any colour channels last. For several files, "
                "use predict_files."
            )
        self.still = array.ndim - channels == 2
        self._frames = array[None] if self.still else array
        self._set_size(*self._frames.shape[:3])

    def _decode(self) -> Iterator[np.ndarray]:
        return iter(self._frames)

    def _grey(self) -> Iterator[Pixels]:
        stack = self._frames if self._frames.ndim == 3 else np.stack([luminance(frame) for frame in self._frames])
        return map(grey_scale(stack), stack)
