"""The command ``demo``."""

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
        from picksort.workflows.demo import demo_picking

        picking = demo_picking(folder, seed, progress)
    figures = picking.result.figures() | picking.evaluation.figures()
    lines = [
        f"Picking: learnt from 20 clicks and found {len(picking.result.picks):,} particles.",
        "  On the other micrographs: precision {precision:.2f}, recall {recall:.2f}.".format(**figures),
        f"  See {folder / 'picks_preview.png'}",
    ]
    finish(lines, {"picking": figures}, as_json)
