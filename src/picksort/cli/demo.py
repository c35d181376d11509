"""The command ``demo``."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import JsonOption, SeedOption, progress_bar, report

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
        from picksort.pipelines.demo.demo import demo
        from picksort.workbench.demo import create_demo_project

        done = demo(folder, seed, progress)
        projects = create_demo_project(folder, progress)
    lines = []
    for name, step in done.steps.items():
        lines += [name.capitalize(), *(f"  {line}" for line in step.lines)]
    # Outside an activated environment, the bare name would not be found.
    program = "picksort" if shutil.which("picksort") else str(Path(sys.executable).with_name("picksort"))
    lines += [
        "See it all in the workbench:",
        *(f"  {shlex.join([program, 'open', str(path)])}" for path in reversed(projects)),
    ]
    report(done, lines, as_json, projects=projects)
