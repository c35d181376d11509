"""The command ``demo``."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import JsonOption, SeedOption, finish, progress_bar

commands = typer.Typer()


@commands.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where its files go.")] = Path(
        "picksort-demo"
    ),
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Try everything on simulated images, offline."""
    with progress_bar() as progress:
        from picksort.workflows.demo import demo

        done = demo(folder, seed, progress)
    lines = [
        text
        for step, own in done.lines.items()
        for text in (step.capitalize(), *(f"  {line}" for line in own))
    ]
    # Outside an activated environment, the bare name would not be found.
    program = "picksort" if shutil.which("picksort") else str(Path(sys.executable).with_name("picksort"))
    lines += [
        "See it all in the workbench:",
        *(f"  {shlex.join([program, 'open', str(path)])}" for path in reversed(done.projects)),
    ]
    finish(lines, done.figures | {"projects": done.projects}, as_json)
