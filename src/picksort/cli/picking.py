"""The commands ``pick`` and ``evaluate``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from picksort.cli.common import (
    DeviceOption,
    ImagesArgument,
    JsonOption,
    OverwriteOption,
    PixelSizeOption,
    SeedOption,
    finish,
    progress_bar,
)

commands = typer.Typer()

_SIZE_HELP = "The particles' width: pixels, or ångströms as 180A."


@commands.command()
def pick(
    images: ImagesArgument,
    out: Annotated[
        Path, typer.Option(metavar="PICKS", help="Where the picks go: .csv, or .star for RELION.")
    ],
    examples: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="About 20 clicks: image,x,y. The label 'junk' marks a counter-example."
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saved model, in place of examples.")
    ] = None,
    diameter: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help=f"{_SIZE_HELP} Estimated from the examples if not given."),
    ] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="net (the default) or blob.")] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="The least score to keep, 0 to 1.")
    ] = None,
    keep_all: Annotated[
        bool, typer.Option("--all", help="Keep the weak picks too, edge ones included.")
    ] = False,
    margin: Annotated[
        float | None,
        typer.Option(metavar="DIAMETERS", help="Fade scores this near the edge. Inferred if not given."),
    ] = None,
    spacing: Annotated[
        float | None, typer.Option(metavar="DIAMETERS", help="The least distance between picks.")
    ] = None,
    contrast: Annotated[
        Literal["dark", "bright"] | None,
        typer.Option(case_sensitive=False, help="What the objects are, when there are no examples."),
    ] = None,
    save_model: Annotated[Path | None, typer.Option(metavar="FILE", help="Save what was learnt.")] = None,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find particles or cells, after learning from a few examples."""
    with progress_bar() as progress:
        from picksort.workflows.picking.options import PickOptions
        from picksort.workflows.picking.pick import PickFiles, run_picking

        options = PickOptions(
            diameter=diameter,
            method=method,
            contrast=contrast,
            threshold=threshold,
            keep_all=keep_all,
            margin=margin,
            spacing=spacing,
            pixel_size=pixel_size,
            device=device,
            seed=seed,
        )
        files = PickFiles(out=out, save_model=save_model, overwrite=overwrite)
        result = run_picking(images, examples, model, options, files, progress)

    def origin(given: object, otherwise: str) -> str:
        return "as given" if given is not None else "from the model" if model else otherwise

    used, count = result.model, len(result.picks)
    lines = [
        f"Picked {count:,} objects in {len(result.images):,} image(s), {count / len(result.images):,.0f} an image, "
        f"with the method {used.method}.",
        f"  diameter   {used.diameter:.4g} px ({origin(diameter, 'estimated from the examples')})",
        f"  contrast   {used.contrast} ({origin(contrast, 'inferred')})",
        f"  threshold  {used.threshold:g} ({origin(threshold, 'calibrated on these images')})"
        + ("; weaker picks are written too" if keep_all else ""),
        f"  margin     {used.margin:g} diameters ({origin(margin, 'inferred')})",
        f"Wrote {', '.join(str(path) for path in (out, files.picture, save_model) if path)}",
    ]
    finish(lines, result.figures() | {"out": out, "picture": files.picture}, as_json, result.skipped)


@commands.command()
def evaluate(
    picks: Annotated[Path, typer.Argument(metavar="PICKS", help="The picks to score.")],
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="Every true particle of the same images.")],
    diameter: Annotated[
        str, typer.Option(metavar="SIZE", help=f"{_SIZE_HELP} A hit lies within half of it.")
    ],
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
    from picksort.core.names import some_of
    from picksort.workflows.evaluate import evaluate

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
        "{picks:,} picks against {truth:,} true particles in {images:,} image(s).".format(**figures),
        "  precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format(**figures) + f" ({which})",
    ]
    if figures["best_f1"] is not None:
        lines.insert(1, "  average precision {average_precision:.3f}".format(**figures))
        lines.append("  best F1 {best_f1:.3f}, at threshold {best_threshold:.3f}".format(**figures))
    for images, what in ((result.unannotated, "no true particles"), (result.unpicked, "no picks")):
        if images:
            lines.append(
                f"{len(images)} image(s) have {what}: {some_of(Path(name).name for name in images)}."
            )
    if written := [str(path) for path in (plot, curve) if path]:
        lines.append(f"Wrote {', '.join(written)}")
    elif figures["best_f1"] is not None:
        lines.append("Add --plot curve.png to draw the precision-recall curve.")
    finish(lines, figures, as_json)
