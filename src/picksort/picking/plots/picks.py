"""The picture of a picking job: circles on a few images, and the histogram of scores."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from picksort.imaging.resample import blur, shrink, to_shrunk
from picksort.plotting.display import for_display
from picksort.plotting.style import COLOURS, new_figure, plain, tidy

SCORE_BINS = np.linspace(0, 1, 51)
_SIDE = 640


@dataclass(frozen=True)
class Panel:
    """One image to show, with its picks in the input's pixels."""

    title: str
    picture: np.ndarray
    factor: float
    xy: np.ndarray
    diameter: float


def thumbnail(pixels: np.ndarray, diameter: float) -> tuple[np.ndarray, float]:
    """A small 8-bit picture of ``(c, h, w)`` pixels, smoothed so that particles show, and its shrink factor."""
    factor = max(1.0, max(pixels.shape[1:]) / _SIDE)
    small = blur(shrink(pixels, factor), diameter / factor / 25)
    if len(small) == 1:  # Most of the shading goes, or it would take up the whole grey scale.
        small -= 0.75 * blur(small, 3 * diameter / factor)
    return for_display(small.numpy()), factor


def show_panel(axes: Axes, panel: Panel) -> None:
    """Draw an image with a circle round each pick."""
    axes.imshow(panel.picture, cmap="gray", vmin=0, vmax=255)
    width = 1.1 * panel.diameter / panel.factor
    circles = EllipseCollection(
        width,
        width,
        0,
        units="xy",
        offsets=to_shrunk(panel.xy, panel.factor),
        offset_transform=axes.transData,
    )
    circles.set(facecolor="none", edgecolor=COLOURS[1], linewidth=float(np.clip(width / 25, 0.4, 1.1)))
    axes.add_collection(circles, autolim=False)
    name = panel.title if len(panel.title) <= 40 else f"{panel.title[:22]}…{panel.title[-17:]}"
    axes.set_title(f"{plain(name)}: {len(panel.xy):,} picks", fontsize=10)
    axes.set_axis_off()


def picks_figure(panels: list[Panel], counts: np.ndarray, threshold: float) -> Figure:
    """The images side by side, above the histogram of all scores, whose ``counts`` are in ``SCORE_BINS``."""
    columns, bins = max(len(panels), 1), SCORE_BINS
    height = 5 * float(
        np.clip(max((p.picture.shape[0] / p.picture.shape[1] for p in panels), default=0), 0.3, 1.5)
    )
    figure = new_figure(5 * columns, height + 2.5)
    grid = figure.add_gridspec(2, columns, height_ratios=[height, 1.7])
    for column, panel in enumerate(panels):
        show_panel(figure.add_subplot(grid[0, column]), panel)
    axes = figure.add_subplot(grid[1, :])
    kept = bins[:-1] >= threshold - 1e-9
    axes.stairs(counts * ~kept, bins, fill=True, color="#BBBBBB", label="weaker peaks")
    axes.stairs(counts * kept, bins, fill=True, color=COLOURS[1], label="picks")
    axes.axvline(threshold, color="black", linewidth=1, label=f"threshold {threshold:g}")
    # The weakest peaks far outnumber the picks; they may run off the top.
    tallest = counts[kept | (bins[:-1] >= 0.2)].max(initial=1)
    axes.set(xlim=(0, 1), ylim=(0, 1.6 * tallest), xlabel="Score", ylabel="Peaks, all images")
    axes.legend(frameon=False, ncols=3, loc="upper right", fontsize=9)
    tidy(axes)
    return figure
