"""The command ``denoise``."""

from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import (
    SIZE_HELP,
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
        typer.Option(metavar="FILE", help="Use the textons of a model from pick --method texton."),
    ] = None,
    shrunk: Annotated[
        bool, typer.Option("--shrunk", help="Write small images, in which a particle is at most 20 px wide.")
    ] = False,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Flatten and denoise images with textons, to make faint particles visible."""
    with progress_bar() as progress:
        from picksort.picking.denoise import DenoiseOptions, run_denoising

        options = DenoiseOptions(
            diameter=diameter, shrunk=shrunk, pixel_size=pixel_size, device=device, seed=seed
        )
        result = run_denoising(images, examples, model, options, out, overwrite, progress)
    size = result.size if isinstance(result.size, str) else f"{result.size:.4g} px"
    lines = [f"Denoised {len(result.images):,} image(s), for a diameter of {size}.", f"Wrote {out}"]
    finish(
        lines, {"images": len(result.images), "diameter": result.size, "out": out}, as_json, result.skipped
    )
