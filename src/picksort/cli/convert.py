"""The command ``convert``."""

from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import (
    AxesOption,
    ChannelsOption,
    FormatOption,
    JsonOption,
    OverwriteOption,
    PatternOption,
    PixelSizeOption,
    ZOption,
    report,
)
from picksort.core.wording import counted

commands = typer.Typer()


@commands.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="Picks in any format: a file or a folder.")],
    target: Annotated[
        Path, typer.Argument(metavar="OUT", help="A file; or a folder, for several images with a file each.")
    ],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    images: Annotated[
        list[str] | None,
        typer.Option(
            "--images", metavar="IMAGES", help="The images, to match names to and to take sizes from."
        ),
    ] = None,
    format: FormatOption = None,
    source_format: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="IN's format, if it is not recognised.")
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(
            "--box", "--diameter", metavar="SIZE", help="For box, cbox and yolo: pixels, or Å as 180A."
        ),
    ] = None,
    threshold: Annotated[float | None, typer.Option(metavar="T", help="The least score to keep.")] = None,
    scale: Annotated[
        float, typer.Option(metavar="F", help="Multiply coordinates: 4 for picks on images binned by 4.")
    ] = 1.0,
    flip_y: Annotated[
        bool, typer.Option("--flip-y", help="Count rows from the other end of the images.")
    ] = False,
    pixel_size: PixelSizeOption = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Convert picks between RELION, cryoSPARC, EMAN, crYOLO, Topaz, SPIDER, ImageJ, napari, QuPath and YOLO."""
    if more and not images:  # After --images, the shell's expansion of a glob arrives as further arguments.
        raise typer.BadParameter("Give one IN and one OUT. For many files of picks, IN is their folder.")
    from picksort.io.convert import convert
    from picksort.io.image_set import open_images

    given = [*(images or []), *(more or [])]
    result = convert(
        source,
        target,
        open_images(given, z=z, axes=axes, channels=channels, pattern=pattern) if given else None,
        format=format,
        source_format=source_format,
        box=box,
        threshold=threshold,
        scale=scale,
        flip_y=flip_y,
        pixel_size=pixel_size,
        overwrite=overwrite,
    )
    what = "particles" if "rlnImageName" in result.picks else "picks"
    where = f" of {counted(result.images, 'image')}" if result.images else ""
    done = f"Converted {len(result.picks):,} {what}{where} from {result.source_format} to {result.format}."
    report(result, [done, f"Wrote {target}"], as_json, out=target)
