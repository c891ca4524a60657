"""The `bbrnet` command. Each command imports what it needs when it runs, so that the light ones start at once."""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

import typer

from bbrnet.cli.output import plain
from bbrnet.errors import InputError
from bbrnet.progress import show_progress

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback()
def bbrnet() -> None:
    """Teach a segmentation model one site after another, and show that the earlier ones still work."""


def register(command: Callable[..., None], name: str | None = None, group: typer.Typer = app) -> None:
    """Add a command that shows its progress, and ends in exit 2 on bad input."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with show_progress():
                command(**arguments)
        except InputError as error:
            print(f"Error: {plain(error)}", file=sys.stderr)
            raise typer.Exit(2) from None

    group.command(name)(run)


def main() -> None:
    """Run the command line."""
    # Start-up is all computation, so the processor time used so far dates the start of the process, for --minutes.
    app(prog_name="bbrnet", obj=time.monotonic() - time.process_time())
