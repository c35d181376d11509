"""The command ``pick``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from picksort.cli.common import (
    SIZE_HELP,
    DeviceOption,
    FormatOption,
    ImagesArgument,
    JsonOption,
    OverwriteOption,
    PixelSizeOption,
    SeedOption,
    finish,
    progress_bar,
)

if TYPE_CHECKING:
    from picksort.picking.options import PickOptions
    from picksort.picking.results import PickFiles, PickResult

commands = typer.Typer()


@commands.command()
def pick(
    images: ImagesArgument,
    out: Annotated[
        Path, typer.Option(metavar="PICKS", help="Where the picks go: .csv, .star for RELION, .box, ...")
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
        typer.Option(metavar="SIZE", help=f"{SIZE_HELP} Estimated from the examples if not given."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="net (the default), texton, correlation or blob.")
    ] = None,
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
    maps: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each image's confidence map and the method's stages."),
    ] = None,
    ctf: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Phase-flip the images by these CTFs first.")
    ] = None,
    rounds: Annotated[
        int,
        typer.Option(metavar="N", help="Train N times, each time on the good 2D classes of the last picks."),
    ] = 1,
    tune: Annotated[
        Path | None,
        typer.Option(
            metavar="TRUTH", help="With --method texton: choose its windows on fully annotated images."
        ),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Go on picking images as they arrive, until Ctrl-C.")
    ] = False,
    idle: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="End --watch after this long with no new image."),
    ] = None,
    format: FormatOption = None,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find particles or cells, after learning from a few examples."""
    with progress_bar() as progress:
        from picksort.picking.options import PickOptions
        from picksort.picking.pick import run_picking
        from picksort.picking.results import PickFiles
        from picksort.picking.watch import Watch, watch_picking

        options = PickOptions(
            diameter=diameter,
            method=method,
            contrast=contrast,
            threshold=threshold,
            keep_all=keep_all,
            margin=margin,
            spacing=spacing,
            ctf=ctf,
            rounds=rounds,
            tune=tune,
            pixel_size=pixel_size,
            device=device,
            seed=seed,
        )
        files = PickFiles(out=out, format=format, save_model=save_model, maps=maps, overwrite=overwrite)
        if watch:
            result = watch_picking(images, examples, model, options, files, Watch(idle=idle), progress)
        else:
            result = run_picking(images, examples, model, options, files, progress)
    figures = result.figures() | {"out": out, "picture": files.picture()}
    finish(_summary(result, options, files, model is not None), figures, as_json, result.skipped)


def _summary(result: "PickResult", options: "PickOptions", files: "PickFiles", from_model: bool) -> list[str]:
    def origin(name: str, otherwise: str) -> str:
        return (
            "as given"
            if getattr(options, name) is not None
            else "from the model"
            if from_model
            else otherwise
        )

    used, count, tuning = result.model, result.harvest.count, result.obtained.tuning
    lines = [
        f"Picked {count:,} objects in {len(result.images):,} image(s) with the method {used.method}.",
        f"  diameter   {used.diameter:.4g} px ({origin('diameter', 'estimated from the examples')})",
        f"  contrast   {used.contrast} ({origin('contrast', 'inferred')})",
        f"  threshold  {used.threshold:g} ({origin('threshold', 'scores are calibrated to it')})"
        + ("; weaker picks are written too" if options.keep_all else ""),
        f"  margin     {used.margin:g} diameters ({origin('margin', 'inferred')})",
    ]
    if tuning:
        lines.append(f"  windows    {tuning.summary()}")
    if options.rounds > 1:
        why = (
            ""
            if result.obtained.rounds == options.rounds
            else "; the classes gave nothing more to learn from"
        )
        lines.append(f"  rounds     {result.obtained.rounds} of {options.rounds}{why}")
    if result.resumed:
        lines.append(f"Resumed: an earlier run had done {result.resumed:,} of the images.")
    written = (files.out, files.picture(), tuning and files.picture("tuning"), files.save_model, files.maps)
    return [*lines, f"Wrote {', '.join(str(path) for path in written if path)}"]
