"""Pictures of a sorting: the confusion matrix, classes on their fields, and sheets of objects."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from picksort.plotting.style import COLOURS, new_figure, plain

UNKNOWN = "#DDDDDD"
# Paul Tol's muted colours, for classes past the first eight.
_MORE_COLOURS = ("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#DDCC77", "#000000")


def class_colour(number: int) -> str:
    """The colour of a class, by its number."""
    palette = (*COLOURS, *_MORE_COLOURS)
    return palette[number % len(palette)]


def _short(name: str, most: int = 32) -> str:
    return plain(name if len(name) <= most else f"{name[: most - 1]}…")


def add_legend(axes: Axes, colours: Mapping[str, str]) -> None:
    """Name the colours under a panel, in as many columns as fit."""
    if colours:
        names = [_short(name) for name in list(colours)[:48]]
        columns = max(1, int(axes.figure.bbox.width / axes.figure.dpi / (0.7 + 0.085 * max(map(len, names)))))
        handles = [Patch(color=colour) for colour in colours.values()][: len(names)]
        axes.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, frameon=False)


def confusion_figure(matrix: pd.DataFrame, source: str) -> Figure:
    """Numbers of objects, true classes down and predicted across, shaded by their share of the row."""
    counts, names = matrix.to_numpy(), [_short(name) for name in matrix.index]
    side = min(2.8 + 0.45 * len(names) + 0.05 * max(map(len, names)), 30)
    figure = new_figure(side, side)
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        ink = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=ink)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(
        xlabel="predicted",
        ylabel="true",
        title=f"{source.capitalize()}: {counts.trace()} of {counts.sum()} right",
    )
    return figure


def field_figure(picture: np.ndarray, objects: pd.DataFrame, names: Sequence[str], title: str) -> Figure:
    """A field with a square in its class's colour on each object (``x``, ``y``, ``box``, ``label``)."""
    height, width = picture.shape[:2]
    inches, step = (
        float(np.clip(max(height, width) / 110, 6, 14)) / max(height, width),
        1 + max(height, width) // 2400,
    )
    figure = new_figure(max(width * inches, 4), height * inches + 0.9)
    axes = figure.subplots()
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    axes.imshow(picture[::step, ::step], cmap="gray", vmin=0, vmax=255, extent=extent)
    colours = {name: class_colour(number) for number, name in enumerate(names)}
    # Squares at under half the box leave overlapping windows apart.
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * 0.22 * objects["box"].to_numpy()[:, None, None]
    squares = objects[["x", "y"]].to_numpy()[:, None] + corners
    edges = [colours[name] for name in objects["label"]]
    axes.add_collection(
        PolyCollection(list(squares), facecolors="none", edgecolors=edges, linewidths=1.6), False
    )
    axes.set(title=_short(title, 60), xticks=[], yticks=[], frame_on=False)
    counts = objects["label"].value_counts()
    add_legend(axes, {f"{name}: {counts.get(name, 0)}": colour for name, colour in colours.items()})
    return figure


def _sheet(rows: Sequence[np.ndarray], width: float) -> tuple[Axes, Figure, int]:
    """Rows of 8-bit ``(n, side, side, 3)`` pictures as one, with the pitch between them in pixels."""
    pitch, columns = rows[0].shape[1] + 4, max(map(len, rows))
    cells = np.full((len(rows), columns, pitch, pitch, 3), 255, np.uint8)
    for cell, row in zip(cells, rows, strict=True):
        cell[: len(row), 2:-2, 2:-2] = row
    figure = new_figure(0.9 * columns + width, 0.9 * len(rows) + 0.4)
    figure.set_layout_engine("compressed")
    axes = figure.subplots()
    axes.imshow(cells.swapaxes(1, 2).reshape(len(rows) * pitch, -1, 3))
    axes.set(xticks=[], yticks=[], frame_on=False)
    return axes, figure, pitch


def sheet_figure(rows: Mapping[str, np.ndarray]) -> Figure:
    """A row of pictures for each class."""
    names = [_short(name) for name in rows]
    axes, figure, pitch = _sheet(list(rows.values()), 0.5 + 0.09 * max(map(len, names)))
    axes.set_yticks((np.arange(len(rows)) + 0.5) * pitch, names)
    axes.set_title("Random members of each class")
    axes.tick_params(length=0)
    return figure


def numbered_figure(pictures: np.ndarray) -> Figure:
    """Pictures in rows of ten, numbered from 1."""
    axes, figure, pitch = _sheet(np.split(pictures, range(10, len(pictures), 10)), 0.2)
    backing = {"facecolor": "white", "pad": 1.5, "linewidth": 0}
    for index in range(len(pictures)):
        axes.text(
            index % 10 * pitch + 4, index // 10 * pitch + 4, str(index + 1), va="top", size=9, bbox=backing
        )
    return figure
