"""The tiled map and the pie-chart map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from picksort.plotting.style import new_figure, plain, tidy
from picksort.sorting.plots.classes import UNKNOWN, add_legend, class_colour

_FRAME_PX, _GAP_PX = 7, 2


@dataclass(frozen=True)
class Tiles:
    """A picture for each occupied node."""

    nodes: np.ndarray
    pictures: np.ndarray
    """8-bit ``(n, side, side, 3)``."""
    classes: np.ndarray
    """Each picture's number in ``names``, which colours its frame, or -1."""
    names: Sequence[str]


@dataclass(frozen=True)
class Pies:
    """What each node holds."""

    tally: np.ndarray
    """``(nodes, len(names) + 1)`` numbers of objects; the last column is those with no value."""
    names: Sequence[str]
    title: str
    first_colour: int = 0


def map_figure(
    grid: tuple[int, int], tiles: Tiles | None, pies: Pies | None, fitness: Sequence[float] = ()
) -> Figure:
    """The maps side by side, and the search's fitness history if there is one."""
    side = float(np.clip(0.8 * max(grid), 5, 20))
    widths = [side] * ((tiles is not None) + (pies is not None)) + [3.5] * bool(fitness)
    figure = new_figure(sum(widths) + 0.3, side + 1.3)
    panels = iter(figure.subfigures(1, len(widths), squeeze=False, width_ratios=widths)[0])
    if tiles is not None:
        _tiles(next(panels).subplots(), grid, tiles)
    if pies is not None:
        _pies(next(panels).subplots(), grid, pies)
    if fitness:
        axes = next(panels).subplots()
        axes.step(range(1, len(fitness) + 1), fitness, where="post", color=class_colour(0))
        axes.set(title="Feature search", xlabel="generation", ylabel="best fitness", box_aspect=1)
        tidy(axes)
    return figure


def _tiles(axes: Axes, grid: tuple[int, int], tiles: Tiles) -> None:
    side = tiles.pictures.shape[1]
    cells = np.full((grid[0] * grid[1], side + _GAP_PX, side + _GAP_PX, 3), 255, np.uint8)
    cells[:, :side, :side] = 238
    inside = slice(_FRAME_PX, side - _FRAME_PX)
    for node, picture, number in zip(tiles.nodes, tiles.pictures, tiles.classes, strict=True):
        cells[node, :side, :side] = picture if number < 0 else np.multiply(to_rgb(class_colour(number)), 255)
        cells[node, inside, inside] = picture[inside, inside]
    pitch = side + _GAP_PX
    axes.imshow(cells.reshape(*grid, pitch, pitch, 3).swapaxes(1, 2).reshape(grid[0] * pitch, -1, 3))
    axes.set(title="A typical image of each node", xticks=[], yticks=[], frame_on=False)
    add_legend(axes, {name: class_colour(number) for number, name in enumerate(tiles.names)})


def _pies(axes: Axes, grid: tuple[int, int], pies: Pies) -> None:
    colours = [*(class_colour(pies.first_colour + number) for number in range(len(pies.names))), UNKNOWN]
    sizes, wedges, fills = pies.tally.sum(axis=1), [], []
    for node in np.flatnonzero(sizes):
        edges = 360 * np.cumsum([0, *pies.tally[node]]) / sizes[node] - 90
        centre, radius = divmod(int(node), grid[1])[::-1], 0.48 * np.sqrt(sizes[node] / sizes.max())
        for number in np.flatnonzero(pies.tally[node]):
            wedges.append(Wedge(centre, radius, edges[number], edges[number + 1]))
            fills.append(colours[number])
    axes.add_collection(PatchCollection(wedges, facecolors=fills, linewidths=0))
    axes.set(
        xlim=(-0.5, grid[1] - 0.5), ylim=(grid[0] - 0.5, -0.5), aspect=1, xticks=[], yticks=[], frame_on=False
    )
    axes.set_title(f"Each node's images by {plain(pies.title)}; the largest has {sizes.max()}")
    entries = dict(zip(pies.names, colours, strict=False))
    add_legend(axes, entries | ({f"no {pies.title}": UNKNOWN} if pies.tally[:, -1].any() else {}))
