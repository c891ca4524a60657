"""Segment files and folders into a folder of results."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from bbrnet.data.case import Stack, some
from bbrnet.data.layouts.pairing import image_name
from bbrnet.data.paths import expanded
from bbrnet.data.problems import FileError, Problem
from bbrnet.data.readers import Clip, open_image, stem
from bbrnet.data.writers import FRAMES, Maker, drop_frames_from, ending, write_labels
from bbrnet.data.writers.array import write_float16
from bbrnet.data.writers.destination import claim_names, find_inputs, located
from bbrnet.data.writers.picture import write_pictures
from bbrnet.data.writers.staging import staged
from bbrnet.errors import InputError
from bbrnet.metrics.simpson import Rule, check_rule
from bbrnet.model.findings import Findings
from bbrnet.model.prediction import check_stacks, checked_spacing, is_timed
from bbrnet.model.predictor import Outlined, Predictor
from bbrnet.model.result_tables import Tables
from bbrnet.progress import Advance, note, task
from bbrnet.report.overlay import overlay
from bbrnet.store.folder import require_outside

if TYPE_CHECKING:
    import numpy as np

    from bbrnet.model.loaded import Loaded


@dataclass(frozen=True)
class Options:
    overlay: bool = False
    video: bool = False
    probabilities: bool = False
    spacing: tuple[float, float] | None = None
    """Millimetres (y, x) for the measures, in place of the files' own."""
    stacks: Stack | None = None
    rule: Rule = "textbook"


@dataclass(frozen=True)
class Predicted:
    input: Path
    outputs: list[Path]
    """The labels first. A folder stands for the frames in it."""
    frames: Findings


@dataclass
class Results:
    version: int
    files: dict[str, Predicted] = field(default_factory=dict)
    """By the name that each has in the folder of results."""
    exams: list[dict[str, Any]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The files that could not be done."""

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        files = [
            {"input": str(each.input), "outputs": [str(path) for path in each.outputs], **each.frames.summary()}
            for each in self.files.values()
        ]
        problems = [asdict(problem) for problem in self.problems]
        return {"version": self.version, "files": files, "exams": self.exams, "problems": problems}


def predict_files(
    loaded: "Loaded", inputs: Iterable[Path | str] | Path | str, out: Path | str, options: Options
) -> Results:
    """Write each image's labels to `out`. A bad file is listed in the result, and the others are done."""
    check_rule(options.rule)
    check_stacks(options.stacks)
    options = replace(options, spacing=checked_spacing(options.spacing))
    out, results = expanded(out), Results(loaded.number)
    require_outside(loaded.folder, out)
    given = [expanded(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    wanted = _without_masks(find_inputs(given, out, results.problems), set(map(located, given)))
    if not wanted:
        raise InputError("\n".join(map(str, results.problems)) or "Give at least one file or folder to predict.")
    names = claim_names(wanted, out, loaded.network.structures)
    job, tables = _Job(loaded, options), Tables(out)
    try:
        with task("Predicting", len(names)) as advance:
            for path, name in names.items():
                try:
                    results.files[name] = job.run(open_image(path), out / name, advance)
                except InputError as error:
                    results.problems.append(
                        error.problem if isinstance(error, FileError) else Problem(str(path), str(error))
                    )
    finally:  # After Ctrl-C too, the tables must match the labels.
        done = {name: (each.input, each.frames) for name, each in results.files.items()}
        results.exams = tables.add(done, options.rule)
    return results


def _without_masks(found: dict[Path, str], named: set[Path]) -> dict[Path, str]:
    """A site's folder may hold `x_gt` beside `x`."""
    stems = {(path.parent, stem(path)) for path in found}
    drawn = {path for path in found if (name := image_name(stem(path))) != stem(path) and (path.parent, name) in stems}
    if masks := drawn - named:
        note(f"Passed over, as masks of the images beside them: {some(sorted(path.name for path in masks))}.")
    return {path: name for path, name in found.items() if path not in masks}


class _Job:
    def __init__(self, loaded: "Loaded", options: Options) -> None:
        self.options, self.maker = options, Maker(loaded.network.structures, loaded.number)
        boundary = options.overlay or options.video
        self.predictor = Predictor(loaded, probabilities=options.probabilities, boundary=boundary)

    def run(self, clip: Clip, base: Path, advance: Advance) -> Predicted:
        findings = Findings(self.maker.structures, self.options.spacing or clip.spacing)
        with staged(base.parent) as folder:
            with ExitStack() as stack:
                sinks = [findings.add, *self._sinks(clip, folder / base.name, stack)]

                def keep(batch: list[Outlined]) -> None:
                    for frame in batch:
                        for sink in sinks:
                            sink(frame)
                    advance(len(batch) / clip.count)

                _overlapped(self.predictor.batches(clip), keep)
            written = sorted((path.name for path in folder.iterdir()), key=len)
        outputs = [base.parent / name for name in written]
        for frames in filter(Path.is_dir, outputs):
            drop_frames_from(clip.count, frames)
        if clip.count == 1:  # The input may have been a clip before.
            stale = (path.with_suffix(FRAMES) for path in outputs if path.suffix in (".png", ".dcm"))
            for frames in filter(Path.is_dir, stale):
                drop_frames_from(0, frames)
                with suppress(OSError):  # The user's own files stay.
                    frames.rmdir()
        findings.finish(stem(clip.path), timed=is_timed(clip, self.options.stacks))
        return Predicted(clip.path, outputs, findings)

    def _sinks(self, clip: Clip, base: Path, stack: ExitStack) -> Iterator[Callable[[Outlined], object]]:
        """Open each file that was asked for, and yield what adds a frame to it."""
        labels = stack.enter_context(write_labels(clip, base, self.maker))
        yield lambda frame: labels(frame.labels)
        if self.options.probabilities:
            shape = (clip.count, len(self.maker.structures) + 1, *clip.shape)[clip.count == 1 :]
            maps = stack.enter_context(write_float16(ending(base, ".probabilities.npy"), shape))
            yield lambda frame: maps(cast("np.ndarray", frame.probabilities))
        if self.options.overlay:
            picture = stack.enter_context(write_pictures(clip, ending(base, ".overlay")))
            yield lambda frame: picture(overlay(frame.image, frame.labels, frame.boundary))
        if self.options.video and clip.count > 1:
            from bbrnet.data.writers.video import write_video

            video = stack.enter_context(write_video(clip, ending(base, ".overlay.mp4")))
            yield lambda frame: video(overlay(frame.image, frame.labels, frame.boundary))


def _overlapped(batches: Iterator[list[Outlined]], keep: Callable[[list[Outlined]], None]) -> None:
    """Compress and write each batch while the next is computed."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(keep, next(batches))
        for batch in batches:
            pending.result()
            pending = pool.submit(keep, batch)
        pending.result()
