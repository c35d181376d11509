"""The command ``denoise``."""

from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import (
    SIZE_HELP,
    AxesOption,
    ChannelsOption,
    DeviceOption,
    ImagesArgument,
    JsonOption,
    OverwriteOption,
    PatternOption,
    PixelSizeOption,
    SeedOption,
    ZOption,
    progress_bar,
    report,
)
from picksort.core.wording import counted

commands = typer.Typer()


@commands.command()
def denoise(
    images: ImagesArgument,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the images go, under their own names, as MRC or TIFF.")
    ] = Path("denoised"),
    diameter: Annotated[str | None, typer.Option(metavar="SIZE", help=SIZE_HELP)] = None,
    examples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn the textons around these particles: image,x,y.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the diameter from a model that pick saved."),
    ] = None,
    shrunk: Annotated[
        bool, typer.Option("--shrunk", help="Write small images, in which a particle is at most 20 px wide.")
    ] = False,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
) -> None:
    """Flatten and denoise images with textons, to make faint particles visible."""
    from picksort.io.image_set import open_images
    from picksort.picking.denoise import denoise

    with progress_bar() as progress:
        result = denoise(
            open_images(images, z=z, axes=axes, channels=channels, pattern=pattern),
            examples,
            model=model,
            diameter=diameter,
            shrunk=shrunk,
            out=out,
            overwrite=overwrite,
            pixel_size=pixel_size,
            device=device,
            seed=seed,
            progress=progress,
        )
    size = result.diameter if isinstance(result.diameter, str) else f"{result.diameter:.4g} px"
    lines = [f"Denoised {counted(len(result), 'image')}, for a diameter of {size}.", f"Wrote {out}"]
    report(result, lines, as_json, out=out)
