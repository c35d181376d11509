"""The contact sheet of 2D class averages."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import get_data_path
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from picksort.plotting.style import COLOURS, new_figure

_TILE, _GAP, _CAPTION = 128, 6, 20
_KEPT, _PLAIN, _PAGE = "#009E73", "#333333", "white"


def class_pictures(averages: np.ndarray) -> np.ndarray:
    """``(classes, box, box)`` averages as 8-bit grey on one scale, so that a faint class looks faint."""
    low, high = np.quantile(averages.min(axis=(1, 2)), 0.3), np.quantile(averages.max(axis=(1, 2)), 0.8)
    return (np.clip((averages - low) / max(high - low, 1e-20), 0, 1) * 255).astype(np.uint8)


def save_contact_sheet(averages: np.ndarray, table: pd.DataFrame, path: Path) -> None:
    """Numbered averages with their size and resolution; a green number marks those that ``--auto`` keeps.

    It is drawn with Pillow, since 300 plots would take longer than finding the classes.
    """
    columns = max(5, math.ceil(math.sqrt(1.2 * len(table))))
    across, down = _TILE + _GAP, _TILE + _CAPTION + _GAP
    sheet = Image.new(
        "RGB", (columns * across + _GAP, math.ceil(len(table) / columns) * down + _CAPTION + 2 * _GAP), _PAGE
    )
    draw, font = ImageDraw.Draw(sheet), ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 13)
    draw.text(
        (_GAP, _GAP),
        "Under each class: its particles and half-set resolution. Green: kept by keep --auto.",
        _PLAIN,
        font,
    )
    for place, (picture, row) in enumerate(
        zip(class_pictures(averages), table.to_dict("records"), strict=True)
    ):
        left, top = _GAP + place % columns * across, _CAPTION + 2 * _GAP + place // columns * down
        sheet.paste(Image.fromarray(picture).resize((_TILE, _TILE), Image.Resampling.LANCZOS), (left, top))
        number = str(row["class"])
        draw.rectangle(
            (left, top, left + font.getlength(number) + 8, top + 18), _KEPT if row["auto"] else _PLAIN
        )
        draw.text((left + 4, top + 2), number, _PAGE, font)
        if row["group"] and table["group"].max() > 1:
            draw.text((left + _TILE - 4, top + 2), f"group {row['group']}", _PAGE, font, anchor="ra")
        caption = f"{row['particles']:,}   {row['resolution']:.1f} Å" if row["particles"] else "empty"
        draw.text((left + _TILE // 2, top + _TILE + 3), caption, _PLAIN, font, anchor="ma")
    marks = PngImagePlugin.PngInfo()
    marks.add_text("Software", "picksort")  # So that it is never taken for data.
    sheet.save(path, pnginfo=marks, compress_level=3)


def averages_figure(pictures: np.ndarray, sizes: np.ndarray, kept: np.ndarray) -> Figure:
    """8-bit ``(classes, box, box)`` averages, each over its number and size. Empty classes are left out."""
    shown = np.flatnonzero(sizes)
    columns = min(len(shown), 10)
    rows = math.ceil(len(shown) / columns)
    figure = new_figure(0.95 * columns, 1.15 * rows)
    axes = figure.subplots()
    for place, index in enumerate(shown):
        left, top = place % columns, place // columns * 1.2
        extent = (left, left + 0.92, top + 0.92, top)
        axes.imshow(
            pictures[index], cmap="gray", vmin=0, vmax=255, extent=extent, alpha=1 if kept[index] else 0.45
        )
        if kept[index]:
            axes.add_patch(
                Rectangle((left, top), 0.92, 0.92, fill=False, edgecolor=COLOURS[0], linewidth=2.5)
            )
        axes.text(left + 0.46, top + 0.97, f"{index + 1}: {sizes[index]:,}", ha="center", va="top", size=8)
    axes.set(xlim=(-0.04, columns), ylim=(1.2 * rows, -0.04))
    axes.set_axis_off()
    return figure
