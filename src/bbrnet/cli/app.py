"""The `bbrnet` command. Each command imports what it needs when it runs, so that the light ones start at once."""

import atexit
import functools
import gc
import io
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from bbrnet.cli import evaluate, export, inspect, learn, memory, predict, study, versions
from bbrnet.errors import InputError
from bbrnet.model.plugins import load_plugins, run_plugin
from bbrnet.progress import plain, show_progress
from bbrnet.training.distributed import is_writer

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
memory_group = typer.Typer(no_args_is_help=True, help="List or erase the frames that a model keeps.")

Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE.py",
        envvar="BBRNET_PLUGINS",
        exists=True,
        dir_okay=False,
        help="Run this file first, to register your own network or method.",
    ),
]


def _print_release(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bbrnet {version('bbrnet')}")
        raise typer.Exit


Release = Annotated[bool, typer.Option("--version", callback=_print_release, help="Print bbrnet's release.")]


def bbrnet(plugin: Plugins = None, release: Release = False) -> None:
    """Teach a segmentation model one site after another, and show that the earlier ones still work."""
    if plugin:
        load_plugins()
        for path in plugin:
            run_plugin(path)


@contextmanager
def _usable_paths() -> Iterator[None]:
    """Even asking whether a path exists fails, if it is too long or lies in another user's folder."""
    try:
        yield
    except OSError as error:
        if error.filename is None:  # Such as a closed pipe, which is no fault of the input.
            raise
        raise InputError(f"{error.filename}: {error.strerror}. Check the path and its permissions.") from error


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """A command that shows its progress, and ends in exit 2 on bad input."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with show_progress(is_writer()), _usable_paths():
                command(**arguments)
        except InputError as error:
            print(f"Error: {plain(error)}", file=sys.stderr)
            raise typer.Exit(2) from None

    return run


def register(command: Callable[..., None]) -> None:
    app.command()(guarded(command))


app.callback()(guarded(bbrnet))
register(study.demo)
register(inspect.inspect)
register(learn.train)
register(learn.update)
register(learn.adopt)
register(learn.check)
register(versions.history)
register(versions.use)
register(versions.report)
register(versions.verify)
memory_group.command("list")(guarded(memory.list_frames))
memory_group.command()(guarded(memory.forget))
app.add_typer(memory_group, name="memory")
register(evaluate.evaluate)
register(predict.predict)
register(export.export)
register(study.study)


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe's encoding may lack the letters of a name.
    atexit.register(gc.freeze)  # Or Python spends a quarter of a second on collecting torch's objects as it exits.
    # Start-up is all computation, so the processor time used so far dates the start of the process, for --minutes.
    app(prog_name="bbrnet", obj=time.monotonic() - time.process_time())
