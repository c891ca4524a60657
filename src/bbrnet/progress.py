"""Progress on standard error. Work reports through `task`; nothing shows outside `show_progress`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

_LOG_EVERY_SECONDS = 10
_shown = ContextVar("shown", default=False)

_CONTROLS = {code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if code != ord("\n")}

Advance = Callable[[float], None]


def plain(text: object) -> str:
    """`text` with its control characters spelt out, so that a terminal obeys none of them."""
    return str(text).translate(_CONTROLS)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Show progress and the time remaining for the work inside this block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    if _shown.get():
        print(plain(message), file=sys.stderr)


@contextmanager
def task(description: str, total: float) -> Iterator[Advance]:
    """Yield a function that adds to the share of `total` that is done."""
    if not _shown.get():
        yield lambda amount: None
    elif sys.stderr.isatty():
        with _bar(description, total) as advance:
            yield advance
    else:
        yield _log(description, total)


@contextmanager
def _bar(description: str, total: float) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        row = bar.add_task(plain(description), total=total)
        yield lambda amount: bar.advance(row, amount)


def _log(description: str, total: float) -> Advance:
    start = last = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last
        done += amount
        now = time.monotonic()
        if now - last >= _LOG_EVERY_SECONDS and 0 < done < total:
            last = now
            left = timedelta(seconds=round((now - start) * (total - done) / done))
            note(f"{description}: {done / total:.0%}, {left} remaining")

    return advance
