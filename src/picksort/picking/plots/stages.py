"""The panel of a picker's stages for one image, and the plot of a search over window sizes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from picksort.picking.plots.picks import Panel, show_panel
from picksort.plotting.display import for_display
from picksort.plotting.style import COLOURS, new_figure

_SIDE = 5.0


def stages_figure(maps: Mapping[str, np.ndarray], picks: Panel) -> Figure:
    """The denoised image and the texton map where there are such, the confidence map, and the picks.

    Each map is ``(c, h, w)``.
    """
    shown = [name for name in ("denoised", "textons", "confidence") if name in maps]
    rows, (height, width) = (len(shown) + 1) // 2, picks.picture.shape[:2]
    figure = new_figure(2 * _SIDE + 0.7, rows * (_SIDE * float(np.clip(height / width, 0.3, 1.5)) + 0.4))
    *panes, last = figure.subplots(rows, 2).ravel()
    for axes, name in zip(panes, shown, strict=True):
        if name == "denoised":
            axes.imshow(for_display(maps[name]), cmap="gray", vmin=0, vmax=255)
        elif name == "textons":
            axes.imshow(maps[name][0], cmap="turbo", interpolation="nearest")
        else:
            drawn = axes.imshow(maps[name][0], cmap="magma", vmin=0, vmax=1)
            figure.colorbar(drawn, cax=axes.inset_axes((-0.035, 0, 0.025, 1)), ticklocation="left")
        axes.set_title(name.capitalize(), fontsize=10)
        axes.set_axis_off()
    show_panel(last, picks)
    return figure


def tuning_figure(trials: pd.DataFrame, neighbourhood: float, crown: float) -> Figure:
    """A grid of ``average_precision`` by ``neighbourhood`` and ``crown``, with the chosen pair framed."""
    grid = trials.pivot(index="neighbourhood", columns="crown", values="average_precision")
    figure = new_figure(5.6, 4.8)
    axes = figure.add_subplot()
    axes.imshow(grid, cmap="viridis", origin="lower", aspect="auto")
    light = np.interp(0.6, (0, 1), trials["average_precision"].agg(["min", "max"]))
    for (row, column), value in np.ndenumerate(grid):
        colour = "black" if value > light else "white"
        axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=colour)
    corner = (grid.columns.get_loc(crown) - 0.5, grid.index.get_loc(neighbourhood) - 0.5)
    axes.add_patch(
        Rectangle(corner, 1, 1, fill=False, edgecolor=COLOURS[5], linewidth=3, clip_on=False, zorder=3)
    )
    axes.set_xticks(range(grid.shape[1]), [f"{size:g}" for size in grid.columns])
    axes.set_yticks(range(grid.shape[0]), [f"{size:g}" for size in grid.index])
    axes.set(xlabel="Width of the crown C, in diameters", ylabel="Width of the neighbourhood N, in diameters")
    axes.set_title("Cross-validated average precision", fontsize=10)
    return figure
