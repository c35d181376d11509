"""The command ``evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import SIZE_HELP, JsonOption, OverwriteOption, PixelSizeOption, report
from picksort.core.wording import counted

commands = typer.Typer()


@commands.command()
def evaluate(
    picks: Annotated[Path, typer.Argument(metavar="PICKS", help="The picks to score.")],
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="Every true particle of the same images.")],
    diameter: Annotated[str, typer.Option(metavar="SIZE", help=f"{SIZE_HELP} A hit lies within half of it.")],
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="Take precision, recall and F1 at this score.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Draw the precision-recall curve.")
    ] = None,
    curve: Annotated[Path | None, typer.Option(metavar="TABLE", help="Write the curve as CSV.")] = None,
    pixel_size: PixelSizeOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score picks against the truth: average precision, precision, recall and F1."""
    from picksort.picking.evaluate import evaluate

    result = evaluate(
        picks,
        truth,
        diameter,
        threshold=threshold,
        pixel_size=pixel_size,
        plot=plot,
        curve=curve,
        overwrite=overwrite,
    )
    figures = result.figures()
    which = "all picks" if threshold is None else f"scores from {threshold:g}"
    lines = [
        f"{counted(figures['picks'], 'pick')} against {counted(figures['truth'], 'true particle')} "
        f"in {counted(figures['images'], 'image')}.",
        "  precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format(**figures) + f" ({which})",
    ]
    if figures["best_f1"] is not None:
        lines.insert(1, "  average precision {average_precision:.3f}".format(**figures))
        lines.append("  best F1 {best_f1:.3f}, at threshold {best_threshold:.3f}".format(**figures))
    if written := [str(path) for path in (plot, curve) if path]:
        lines.append(f"Wrote {', '.join(written)}")
    elif figures["best_f1"] is not None:
        lines.append("Add --plot curve.png to draw the precision-recall curve.")
    report(result, lines, as_json)
