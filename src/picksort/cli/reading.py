"""The flags that say how images are read. One decorator adds them to any command."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from picksort.cli.common import add_options

_FLAGS = {
    "z": ("CHOICE", "For z-stacks: max, mean, min, sum, middle, a plane's number from 0, or each."),
    "axes": ("LETTERS", "The stored axes, such as CYX or TZYX, in place of what the files say."),
    "channels": (
        "LIST",
        "Join files whose names differ in these, as DAPI,GFP. _w1, _w2 are joined unless: none.",
    ),
    "pattern": ("TEXT", "Read metadata from the file names, as in '{condition}_{well}_*'."),
}


def with_reading_flags(command: Callable[..., None], quiet: bool = False) -> Callable[..., None]:
    """Add ``--z``, ``--axes``, ``--channels`` and ``--pattern``, and unless ``quiet`` say how files were read.

    A flag whose name the command already uses is left to the command.
    """
    added = [name for name in _FLAGS if name not in inspect.signature(command).parameters]

    @wraps(command)
    def run(**arguments: Any) -> None:
        from picksort.io.image_set import ImageSet, Reading, reading_as

        choices, told = {name: arguments.pop(name) for name in added}, set()
        if (choices.get("channels") or "").strip().lower() == "none":
            choices["channels"] = False

        def tell(images: ImageSet) -> None:
            for note in images.notes():
                if not quiet and note not in told:
                    told.add(note)
                    typer.echo(note, err=True)

        with reading_as(Reading(**choices), tell):
            command(**arguments)

    flags = {
        name: Annotated[str | None, typer.Option(f"--{name}", metavar=_FLAGS[name][0], help=_FLAGS[name][1])]
        for name in added
    }
    add_options(run, flags)
    return run


def add_reading_flags(commands: typer.Typer) -> typer.Typer:
    """Apply ``with_reading_flags`` to each command that has an ``images`` argument."""
    for entry in commands.registered_commands:
        if (
            entry.callback
            and "images" in (names := inspect.signature(entry.callback).parameters)
            and "z" not in names
        ):
            entry.callback = with_reading_flags(entry.callback)
    return commands
