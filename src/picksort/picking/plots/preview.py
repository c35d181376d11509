"""The preview of a picking job: a few images, a close-up, a gallery of picks, and the histogram of scores."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from picksort.imaging.resample import from_shrunk
from picksort.picking.plots.picks import MASK, PICK, Panel, draw_circles, draw_picture, show_panel
from picksort.picking.plots.sample import Sample, central
from picksort.plotting.style import COLOURS, new_figure, tidy

SCORE_BINS = np.linspace(0, 1, 51)

_WEAK, _OTHER = "#BBBBBB", COLOURS[4]
_CLOSE_UP, _TILE_WIDTH = 9, 1.7
"""In diameters."""
_TILES, _TILE_PIXELS, _GAP = 12, 60, 3


@dataclass(frozen=True)
class Shown:
    """An image of the preview. Lengths and places are in its own pixels."""

    title: str
    sample: Sample
    xy: np.ndarray
    """The picks that reach the threshold."""
    diameter: float
    other_diameter: float | None = None
    other_xy: np.ndarray | None = None
    """A second plausible size, and the objects of that size, where they were looked for."""


def picks_figure(images: list[Shown], counts: np.ndarray, threshold: float) -> Figure:
    """The preview. ``counts`` are those of all the job's scores, in ``SCORE_BINS``."""
    if not images:
        figure = new_figure(8, 2.5)
        _show_scores(figure.add_subplot(), counts, threshold)
        return figure
    shapes = [image.sample.whole.pixels.shape for image in images]
    height = 4.4 * float(np.clip(max(shape[0] / shape[1] for shape in shapes), 0.3, 1.5))
    figure = new_figure(13.5, height + 5.6)
    halves = figure.add_gridspec(2, 1, height_ratios=[height, 4.9])
    top, bottom = halves[0].subgridspec(1, len(images)), halves[1].subgridspec(1, 2, width_ratios=[4.6, 8.6])
    right = bottom[1].subgridspec(4, 1, height_ratios=[1, 1, 1, 1.3])
    nearest = max(images, key=lambda image: (image.other_xy is not None, len(image.xy)))
    for column, image in enumerate(images):
        axes, whole = figure.add_subplot(top[column]), image.sample.whole
        show_panel(axes, Panel(image.title, whole.pixels, whole.factor, image.xy, image.diameter, whole.mask))
        if image.other_diameter and image.other_xy is not None:
            draw_circles(
                axes, whole.places(image.other_xy), 1.1 * image.other_diameter / whole.factor, _OTHER
            )
        if image is nearest:
            start, end = whole.places(_show_close_up(figure.add_subplot(bottom[0]), image, threshold))
            axes.add_patch(Rectangle(start, *(end - start), fill=False, edgecolor="white", linewidth=1))
    _show_gallery([figure.add_subplot(right[row]) for row in range(3)], images, threshold)
    _show_scores(figure.add_subplot(right[3]), counts, threshold)
    return figure


def _show_close_up(axes: Axes, image: Shown, threshold: float) -> np.ndarray:
    """Gives the ``x`` and ``y`` in the input of its first and its last corner."""
    detail, peaks, other = image.sample.detail, image.sample.peaks, image.other_diameter
    size = np.array(detail.pixels.shape[1::-1])
    extent = np.minimum(max(_CLOSE_UP * image.diameter, 4 * (other or 0)) / detail.factor, size)
    picks = detail.places(peaks[peaks[:, 2] >= threshold, :2])
    start = (central(picks, size / 2) - extent / 2).clip(0, size - extent) - 0.5
    draw_picture(axes, detail.pixels, detail.mask)
    draw_circles(axes, picks, 1.1 * image.diameter / detail.factor, linewidth=0.9)
    keys: list[Line2D | Patch] = [_ring(PICK, f"picks, {image.diameter:.3g} px")]
    if other:
        places = picks if image.other_xy is None else detail.places(image.other_xy)
        draw_circles(axes, places, 1.1 * other / detail.factor, _OTHER, linewidth=0.9)
        keys.append(_ring(_OTHER, f"also plausible, {other:.3g} px"))
    if image.sample.whole.mask.any():
        keys.append(Patch(color=MASK, alpha=0.6, label="masked"))
    (left, top), (right, bottom) = corners = np.array([start, start + extent])
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_title("Close-up of the white frame", fontsize=9)
    style = {"frameon": False, "ncols": 3, "fontsize": 9, "columnspacing": 1, "handletextpad": 0.3}
    axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), **style)
    return from_shrunk(corners, detail.factor) + detail.corner


def _ring(colour: str, label: str) -> Line2D:
    return Line2D([], [], color=colour, marker="o", fillstyle="none", linestyle="", markersize=9, label=label)


def _show_gallery(rows: list[Axes], images: list[Shown], threshold: float) -> None:
    owners = np.repeat(np.arange(len(images)), [len(image.sample.peaks) for image in images])
    peaks = np.concatenate([image.sample.peaks for image in images])
    order, picked = np.argsort(-peaks[:, 2], kind="stable"), int((peaks[:, 2] >= threshold).sum())
    near = max(picked // 4, _TILES)
    chosen = {
        "Picks, from the best to the worst": order[:picked],
        "The weakest picks": order[:picked][-near:],
        "Peaks just below the threshold, which are not picked": order[picked:][:near],
    }
    step = _TILE_PIXELS + _GAP
    for axes, (title, ranked) in zip(rows, chosen.items(), strict=True):
        numbers = ranked[np.linspace(0, len(ranked) - 1, min(_TILES, len(ranked))).round().astype(int)]
        strip = np.full((_TILE_PIXELS, _TILES * step - _GAP, 3), 255, np.uint8)
        for place, number in enumerate(numbers):
            strip[:, place * step :][:, :_TILE_PIXELS] = _tile(images[owners[number]], peaks[number, :2])
        axes.imshow(strip)
        axes.set_xticks(
            np.arange(len(numbers)) * step + _TILE_PIXELS / 2, [f"{score:.2f}" for score in peaks[numbers, 2]]
        )
        axes.tick_params(length=0, labelsize=8, labelleft=False)
        axes.spines[:].set_visible(False)
        axes.set_title(title if len(numbers) else f"{title}: none", fontsize=9, loc="left", pad=3)


def _tile(image: Shown, xy: np.ndarray) -> np.ndarray:
    """The square round a place, as ``(side, side, 1 or 3)``. It is white beyond the detail."""
    detail = image.sample.detail
    offsets = np.linspace(-0.5, 0.5, _TILE_PIXELS) * _TILE_WIDTH * image.diameter
    columns, rows = detail.places(xy + offsets[:, None]).round().astype(int).T
    own_rows, own_columns = rows.clip(0, len(detail.pixels) - 1), columns.clip(0, detail.pixels.shape[1] - 1)
    tile = np.atleast_3d(detail.pixels[np.ix_(own_rows, own_columns)])
    return np.where(np.outer(rows == own_rows, columns == own_columns)[..., None], tile, 255)


def _show_scores(axes: Axes, counts: np.ndarray, threshold: float) -> None:
    bins = SCORE_BINS
    kept = bins[:-1] >= threshold - 1e-9
    axes.stairs(counts * ~kept, bins, fill=True, color=_WEAK, label="weaker peaks")
    axes.stairs(counts * kept, bins, fill=True, color=PICK, label="picks")
    axes.axvline(threshold, color="black", linewidth=1, label=f"threshold {threshold:g}")
    # The weakest peaks far outnumber the picks; they may run off the top.
    tallest = counts[kept | (bins[:-1] >= 0.2)].max(initial=1)
    axes.set(xlim=(0, 1), ylim=(0, 1.6 * tallest), xlabel="Score", ylabel="Peaks, all images")
    axes.legend(frameon=False, ncols=3, loc="upper right", fontsize=9)
    tidy(axes)
