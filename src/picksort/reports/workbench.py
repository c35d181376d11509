"""The scores of a project's picks, and class averages with the kept ones marked."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from picksort.reports.style import COLOURS, new_figure, tidy


def scores_figure(histogram: np.ndarray, threshold: float, counts: Sequence[int]) -> Figure:
    """The scores, in even bins from 0 with a last one for exactly 1; and the picks of each image in order."""
    figure = new_figure(10, 2.6)
    left, right = figure.subplots(1, 2)
    heights, edges = histogram[:-1], np.linspace(0, 1, len(histogram))
    left.stairs(heights, edges, fill=True, color="#BBBBBB")
    left.stairs(heights * (edges[:-1] >= threshold - 1e-9), edges, fill=True, color=COLOURS[1])
    left.axvline(threshold, color="black", linewidth=1)
    # The weakest peaks far outnumber the picks; they may run off the top.
    left.set(
        xlim=(0, 1),
        ylim=(0, 1.2 * heights[len(heights) // 5 :].max(initial=1)),
        xlabel="Score",
        ylabel="Peaks",
    )
    right.plot(np.arange(1, len(counts) + 1), counts, ".", color=COLOURS[0])
    right.set(xlabel="Image", ylabel="Picks", ylim=(0, 1.1 * max([1, *counts])))
    right.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in (left, right):
        tidy(axes)
    return figure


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
