"""One folder and several processes: under torchrun, only the writer locks and writes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar, cast

from bbrnet.errors import InputError
from bbrnet.model.erasure import changing
from bbrnet.store.folder import Folder
from bbrnet.store.writer import Writer
from bbrnet.training.distributed import from_writer, is_writer

T = TypeVar("T")


@contextmanager
def shared(path: Path) -> Iterator[Folder]:
    """The locked folder in the writer, and a reader of the same state in every other process."""
    with ExitStack() as stack:
        writers = []
        _agreed(lambda: writers.append(stack.enter_context(changing(path))))
        yield writers[0] if writers else Folder(path)


def on_writer(folder: Folder, work: Callable[[Writer], T]) -> T:
    """Change a folder that came from `shared`."""
    return _agreed(lambda: work(cast(Writer, folder)))


def _agreed(work: Callable[[], T]) -> T:
    """Work that the writer alone does. Every process waits for it, and gets its result or its refusal."""
    outcome: T | InputError | None = None
    if is_writer():
        try:
            outcome = work()
        except InputError as error:
            outcome = error
    outcome = from_writer(outcome)
    if isinstance(outcome, InputError):
        raise outcome
    return cast(T, outcome)
