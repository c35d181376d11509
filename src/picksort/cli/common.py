"""What the commands share: options, the progress bar, and how results and skipped images are shown."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from picksort.cli.flags import with_flags
from picksort.core.notes import Result
from picksort.core.progress import Progress

SKIPPED_STATUS = 3
"""The exit status when the job was done but some images were skipped. An error gives 1, bad usage 2."""

SIZE_HELP = "The particles' width: pixels, or ångströms as 180A."

ImagesArgument = Annotated[
    list[str],
    typer.Argument(metavar="IMAGES...", help="Files, folders, globs, or a RELION micrographs STAR file."),
]
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of all random choices.")
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.", metavar="NAME")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only the figures, as JSON.")]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that picksort did not write, or that were changed.")
]
PixelSizeOption = Annotated[
    float | None, typer.Option(metavar="A", help="Pixel size in Å, in place of the files' own.")
]
FormatOption = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="The format of picks to write, where the extension does not settle it: csv, star, particles, topaz, "
        "box, cbox, spider, roi, roiset, cellcounter, napari, geojson or yolo.",
    ),
]
ZOption = Annotated[
    str | None,
    typer.Option(
        "--z",
        metavar="CHOICE",
        help="For z-stacks: max, mean, min, sum, middle, a plane's number from 0, or each.",
    ),
]
AxesOption = Annotated[
    str | None,
    typer.Option(
        metavar="LETTERS", help="The stored axes, such as CYX or TZYX, in place of what the files say."
    ),
]
ChannelsOption = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        help="Join files whose names differ in these, as DAPI,GFP. _w1, _w2 are joined unless: none.",
    ),
]
PatternOption = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Read metadata from the file names, as in '{condition}_{well}_*'."),
]
LeaveOutOption = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="Leave out the images in this table's image column.")
]
WorkersOption = Annotated[
    int | None, typer.Option(metavar="N", help="Share the images between N worker processes on this machine.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Share them between the workers of a Dask scheduler.")
]

_LOG_SECONDS = 10


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Progress on stderr: a bar on a terminal, and a plain line now and then in a log."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[rate]}"),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task, current = display.add_task("Starting", total=None, rate=""), ""

        def show(stage: str, done: int, total: int) -> None:
            nonlocal current
            if stage != current:
                current = stage
                display.reset(task, description=stage, rate="")
            speed = display.tasks[0].speed
            display.update(
                task, completed=done, total=total, rate=f"{speed:.3g}/s" if speed and speed > 0 else ""
            )

        yield show


def _log_lines() -> Progress:
    current, began, shown = "", 0.0, time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal current, began, shown
        now = time.monotonic()
        if stage != current:
            current, began = stage, now
        if 0 < done < total and now - shown >= _LOG_SECONDS and now - began >= _LOG_SECONDS / 2:
            shown, rate = now, done / (now - began)
            typer.echo(
                f"{stage}: {done}/{total}, {rate:.3g} a second, {(total - done) / rate:.0f} s left", err=True
            )

    return show


def report(result: Result, lines: Sequence[str], as_json: bool, **more: Any) -> None:
    """Print the summary ``lines``, or the result's figures and ``more`` as JSON; then its notes, on stderr."""
    notes = [with_flags(note) for note in result.notes]
    if as_json:
        skipped = [item.ref.columns() | {"reason": with_flags(item.reason)} for item in result.skipped]
        figures = result.figures() | more | {"notes": notes, "skipped": skipped}
        typer.echo(json.dumps(figures, indent=2, default=_plain_value))
    else:
        typer.echo("\n".join(lines))
    for note in notes:
        typer.echo(note, err=True)
    if any(item.is_fault for item in result.skipped):
        raise typer.Exit(SKIPPED_STATUS)


def _plain_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
