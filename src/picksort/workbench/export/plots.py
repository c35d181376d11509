"""The scores of a project's picks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from picksort.plotting.style import COLOURS, new_figure, tidy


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
