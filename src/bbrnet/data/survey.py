"""Decode many cases in parallel, and keep what is known of each."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from bbrnet.data.case import Source, Stack
from bbrnet.data.decode import Drawing, with_other_files
from bbrnet.data.frames import Pixels, Shape
from bbrnet.data.legend import Legend
from bbrnet.data.problems import FileError, Problem
from bbrnet.progress import task

_MOST_THREADS = 8
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

Store = Callable[[Pixels, Pixels], int]
"""Keeps an image and its mask, and returns their slot."""


class Entry(NamedTuple):
    place: int
    digest: str
    scored: bool
    slot: int


class Record(NamedTuple):
    """A decoded case, without its pixels."""

    shape: Shape
    spacing: tuple[float, float] | None
    pixels: list[int]
    """Mask pixels of each of the legend's structures."""
    entries: list[Entry]
    guessed: Stack | None


def survey(sources: Sequence[Source], legend: Legend, store: Store | None = None) -> list[Record | list[Problem]]:
    """A record for each source, or what is wrong with it."""

    def record(source: Source) -> Record | list[Problem]:
        try:
            drawing = Drawing.open(source, legend)
            entries = [
                Entry(place, digest, scored, store(image, mask) if store else 0)
                for place, digest, scored, image, mask in drawing.slices()
            ]
        except FileError as error:
            return with_other_files(source, error.problem)
        pixels = drawing.pixels()[1 : len(legend.structures) + 1].tolist()
        return Record(drawing.clip.shape, drawing.clip.spacing, pixels, entries, drawing.guessed())

    results = []
    with task("Reading files", len(sources)) as advance:
        for result in _in_parallel(record, sources):
            results.append(result)
            advance(1)
    return results


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_parallel(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Map in order, with little work queued, so that Ctrl-C stops it soon. Decoders release the GIL."""
    threads = min(cores(), _MOST_THREADS)
    size = min(16, len(items) // (16 * threads) + 1)
    pending: deque[Future[list[_Result]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(items), size):
            pending.append(pool.submit(lambda batch: [work(item) for item in batch], items[start : start + size]))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
