"""The command ``info``."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import typer

from picksort.cli.common import (
    AxesOption,
    ChannelsOption,
    ImagesArgument,
    JsonOption,
    PatternOption,
    ZOption,
    report,
)
from picksort.cli.flags import with_flags
from picksort.core.names import some_of

commands = typer.Typer()


@commands.command()
def info(
    images: ImagesArgument,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how image files are read: their axes, size and pixel size."""
    from picksort.io.image_set import open_images
    from picksort.io.info import describe_images

    result = describe_images(open_images(images, z=z, axes=axes, channels=channels, pattern=pattern))
    alike = defaultdict(list)
    for row in result.figures()["images"]:
        alike[_description(row)].append(Path(row["image"]).name)
    report(result, [f"{some_of(names)}: {description}" for description, names in alike.items()], as_json)


def _description(row: dict[str, Any]) -> str:
    row = {field: value for field, value in row.items() if field != "image"}
    size, advice = row.pop("pixel_size"), row.pop("advice")
    parts = [row.pop("axes"), f"{row.pop('width')} x {row.pop('height')} px"]
    parts += [
        f"{count} {kind}"
        for kind in ("series", "times", "planes", "channels")
        if (count := row.pop(kind)) > 1
    ]
    if not size:
        parts.append("pixel size unknown")
    else:
        parts.append(f"{size:g} Å a pixel" if size < 500 else f"{size / 1e4:g} µm a pixel")
    parts += [f"{field} {value}" for field, value in row.items()]
    return ", ".join(parts) + (f". {with_flags(advice)}." if advice else "")
