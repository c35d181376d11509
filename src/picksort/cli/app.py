"""The ``picksort`` command: its sub-commands, and how errors end it."""

import gc
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from picksort.cli import (
    convert,
    demo,
    denoise,
    evaluate,
    info,
    particles,
    picking,
    relion,
    screen,
    sorting,
    volumes,
    workbench,
)
from picksort.cli.flags import with_flags
from picksort.core.cores import limit_thread_pools
from picksort.core.errors import PicksortError
from picksort.core.notes import SkippedWarning

app = typer.Typer(
    name="picksort",
    help="Show it a few examples; it finds, sorts and counts the rest. Start with: picksort demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for area in (
    demo,
    screen,
    workbench,
    picking,
    evaluate,
    denoise,
    sorting,
    particles,
    volumes,
    convert,
    info,
    relion,
):
    app.add_typer(area.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"picksort {version('picksort')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Declare the options that come before a command."""


def run(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit with its status. An expected error is one line, with no traceback."""
    try:
        with warnings.catch_warnings(action="ignore", category=SkippedWarning):  # The notes say the same.
            app(arguments, prog_name="picksort")
    except (PicksortError, OSError) as error:
        typer.echo(f"Error: {with_flags(str(error))}", err=True)
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        from picksort.core.memory import is_out_of_memory

        if not is_out_of_memory(error):
            raise
        typer.echo("Error: There is not enough memory for this job. Nothing was written.", err=True)
        sys.exit(1)


def main() -> None:
    """The program's entry point."""
    # A scheduler's kill then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # The reader reports damaged files itself.
    limit_thread_pools()
    # Loading torch and pandas makes a million lasting objects. Searching them for cycles, on the way up and again
    # at the exit, would take a quarter of a short command.
    gc.set_threshold(100_000)
    try:
        run()
    finally:
        gc.freeze()
