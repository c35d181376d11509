"""The command ``pick``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from picksort.cli.common import (
    SIZE_HELP,
    AxesOption,
    ChannelsOption,
    DeviceOption,
    FormatOption,
    ImagesArgument,
    JsonOption,
    LeaveOutOption,
    OverwriteOption,
    PatternOption,
    PixelSizeOption,
    SchedulerOption,
    SeedOption,
    WorkersOption,
    ZOption,
    progress_bar,
    report,
)
from picksort.core.wording import counted

if TYPE_CHECKING:
    from picksort.picking.result import PickResult

commands = typer.Typer()

_ORIGINS = {
    "diameter": "estimated",
    "contrast": "inferred",
    "threshold": "the default",
    "margin": "inferred",
}
"""Where each setting comes from if it is neither given nor a saved model's."""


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
        typer.Option(metavar="SIZE", help=f"{SIZE_HELP} Estimated if not given."),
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
    mask: Annotated[
        bool, typer.Option(help="Stay off carbon, ice and other ground that is unlike the examples'.")
    ] = True,
    contrast: Annotated[
        Literal["dark", "bright"] | None,
        typer.Option(case_sensitive=False, help="What the objects are, when there are no examples."),
    ] = None,
    save_model: Annotated[Path | None, typer.Option(metavar="FILE", help="Save what was learnt.")] = None,
    maps: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write each image's confidence map, its mask and the method's stages."
        ),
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
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    leave_out: LeaveOutOption = None,
) -> None:
    """Find particles or cells, from a few examples or from none."""
    from picksort.execution.cluster import cluster
    from picksort.io.image_set import open_images
    from picksort.picking.pick import counts_file, pick, picture_file

    with cluster(workers, scheduler), progress_bar() as progress:
        picks = pick(
            open_images(
                images,
                z=z,
                axes=axes,
                channels=channels,
                pattern=pattern,
                leave_out=leave_out,
                may_be_empty=watch,
            ),
            examples,
            model=model,
            diameter=diameter,
            method=method,
            contrast=contrast,
            threshold=threshold,
            keep_all=keep_all,
            margin=margin,
            spacing=spacing,
            mask=mask,
            ctf=ctf,
            rounds=rounds,
            tune=tune,
            watch=watch,
            idle=idle,
            out=out,
            format=format,
            save_model=save_model,
            maps=maps,
            overwrite=overwrite,
            pixel_size=pixel_size,
            device=device,
            seed=seed,
            progress=progress,
        )
    given = {"diameter": diameter, "contrast": contrast, "threshold": threshold, "margin": margin}
    origins = dict.fromkeys(_ORIGINS, "from the model") if model else _ORIGINS
    if examples:
        origins = origins | {"diameter": "estimated from the examples"}
    origins = origins | {name: "as given" for name, value in given.items() if value is not None}
    pictures = picture_file(out), tune and picture_file(out, "tuning")
    written = out, counts_file(out), *pictures, save_model, maps
    lines = [*_summary(picks, origins, keep_all), f"Wrote {', '.join(str(path) for path in written if path)}"]
    report(picks, lines, as_json, out=out, counts=counts_file(out), picture=picture_file(out))


def _summary(picks: "PickResult", origins: dict[str, str], keep_all: bool) -> list[str]:
    model, figures = picks.model, picks.figures()
    weak = "; weaker picks are written too" if keep_all else ""
    lines = [
        f"Picked {counted(figures['picks'], 'object')} in {counted(figures['images'], 'image')} "
        f"with the method {model.method}.",
        f"  diameter   {model.diameter:.4g} px ({origins['diameter']})",
        f"  contrast   {model.contrast} ({origins['contrast']})",
        f"  threshold  {model.threshold:g} ({origins['threshold']}){weak}",
        f"  margin     {model.margin:g} diameters ({origins['margin']})",
    ]
    if model.ground and model.ground.masks:
        lines.append(f"  masked     {figures['masked']:.1%} of the area")
    if model.reliability and model.reliability.stands_out:
        if model.reliability.found is not None:
            lines.append(
                f"  found      {model.reliability.found:.0%} of the examples, when they were held out"
            )
        lines.append(f"  false      about {model.reliability.false:.0%} of the picks, from noise")
    if picks.tuning:
        lines.append(f"  windows    {picks.tuning.summary()}")
    if figures["rounds"] > 1:
        lines.append(f"  rounds     {figures['rounds']}")
    if figures["resumed"]:
        lines.append(f"Resumed: an earlier run had done {figures['resumed']:,} of the images.")
    return lines
