"""Pictures of a 3D map: its surface, slices and projections, its FSC, and its particles' viewing directions."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from picksort.plotting.style import COLOURS, plain, tidy
from picksort.volumes.methods.directions import cell_numbers

_SURFACE = np.array([0.55, 0.78, 0.95])
_GAP = 4
_AXES = "zyx"


def _figure(width: float, height: float, place: tuple[float, float, float, float]) -> tuple[Figure, Axes]:
    """One plot at a fixed place. Automatic layout would cost as much as a small reconstruction."""
    figure = Figure(figsize=(width, height), dpi=110)
    return figure, figure.add_axes(place)


def _coloured(shading: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(shading)[..., None], 1, shading[..., None] * _SURFACE)


def _greys(planes: Sequence[np.ndarray], side: int) -> list[np.ndarray]:
    low, high = np.min(planes), np.max(planes)
    scaled = (Image.fromarray(np.float32((plane - low) / max(high - low, 1e-30))) for plane in planes)
    return [
        np.array(each.resize((side, side), Image.Resampling.BICUBIC))[..., None].repeat(3, 2)
        for each in scaled
    ]


def _sheet(rows: Sequence[Sequence[np.ndarray]], across: Sequence[str], down: Sequence[str]) -> Figure:
    gaps = ((_GAP, _GAP), (_GAP, _GAP), (0, 0))
    tiles = np.vstack([np.hstack([np.pad(tile, gaps, constant_values=1) for tile in row]) for row in rows])
    height, width = (tiles.shape[0] + 30) / 110, (tiles.shape[1] + 30) / 110
    figure, step = Figure(figsize=(width, height), dpi=110), len(tiles) / len(rows)
    figure.figimage((tiles.clip(0, 1) * 255).astype(np.uint8), xo=30, origin="upper")
    style: dict = {"ha": "center", "va": "center", "transform": None}
    for place, name in enumerate(across):
        figure.text(30 + (place + 0.5) * step, len(tiles) + 14, plain(name), **style)
    for place, name in enumerate(down):
        figure.text(16, len(tiles) - (place + 0.5) * step, plain(name), rotation=90, **style)
    return figure


def map_figure(volume: np.ndarray, surfaces: Sequence[np.ndarray], pixel_size: float) -> Figure:
    """A ``[z, y, x]`` map along each axis: its three shaded ``surfaces``, its central slices and projections."""
    side, box = len(surfaces[0]), len(volume)
    slices = [volume.take(box // 2, axis) for axis in range(3)]
    rows = [
        list(map(_coloured, surfaces)),
        _greys(slices, side),
        _greys([volume.sum(axis) for axis in range(3)], side),
    ]
    names = ["Surface", "Central slice", f"Projection ({box * pixel_size:.0f} Å wide)"]
    return _sheet(rows, [f"Along {axis}" for axis in _AXES], names)


def surfaces_figure(surfaces: Mapping[str, Mapping[str, np.ndarray]]) -> Figure:
    """A table of shaded surfaces, by the names of its rows and then of its columns."""
    rows = [[_coloured(tile) for tile in row.values()] for row in surfaces.values()]
    return _sheet(rows, [name[-20:] for name in next(iter(surfaces.values()))], list(surfaces))


def fsc_figure(
    curves: Mapping[str, np.ndarray], width: float, title: str = "", unit: str = "Å", pairs: bool = False
) -> Figure:
    """Curves by shell, for a box ``width`` across. With ``pairs``, two share a colour and one is dashed."""
    figure, axes = _figure(6.4, 4.2, (0.13, 0.13, 0.84, 0.79))
    styles = cycle([(colour, line) for colour in COLOURS for line in (("-", "--") if pairs else ("-",))])
    lines = [
        axes.plot(curve, line, color=colour)[0]
        for curve, (colour, line) in zip(curves.values(), styles, strict=False)
    ]
    last = max(map(len, curves.values())) - 1
    for level in (0.143, 0.5):
        axes.axhline(level, color="#555555", linewidth=0.7, linestyle=":")
    ticks = np.linspace(0, last, 7)[1:]
    axes.set_xticks(ticks, [f"{width / shell:.1f}" for shell in ticks])
    axes.set_yticks([0, 0.143, 0.5, 1], ["0", "0.143", "0.5", "1"])
    axes.set(
        xlim=(0, last), ylim=(-0.12, 1.03), xlabel=f"Resolution ({unit})", ylabel="Fourier shell correlation"
    )
    axes.set_title(plain(title), fontsize=10, y=1)
    if len(curves) > 1:
        axes.legend(lines, list(map(plain, curves)), frameon=False, fontsize=8, loc="best")
    tidy(axes)
    return figure


def views_figure(views: np.ndarray, resolutions: np.ndarray, title: str) -> Figure:
    """The spread of ``(n, 3)`` views, above the resolution in Å in each direction, which is all NaN with no map.

    Both are on cells of equal area. Opposite views hold the same information.
    """
    rows = int(np.clip(np.sqrt(len(views) / 30), 4, 14))
    x, y, z = views.T
    counts = np.bincount(cell_numbers(x, y, z, rows), minlength=4 * rows**2).reshape(rows, -1)
    figure, above = _figure(6.4, 4.6, (0.1, 0.55, 0.87, 0.33))
    below = figure.add_axes((0.1, 0.1, 0.87, 0.33))
    figure.suptitle(title, fontsize=10, fontweight="bold", y=0.985)
    _half_sphere(above, counts / counts.mean(), "Times an even spread", vmin=0)
    above.set_title("Viewing directions, with their symmetry mates", fontsize=9, y=1)
    above.tick_params(labelbottom=False)
    # The scale spans a factor of two at least, so that an even map looks even.
    best, worst = np.nan_to_num([resolutions.min(), resolutions.max()], nan=1)
    worst = np.clip(worst, 2 * best, 5 * best)
    _half_sphere(below, resolutions, "Å", vmin=best, vmax=worst, cmap="viridis_r")
    below.set_title("Resolution along each direction", fontsize=9, y=1)
    below.set(xlabel="Rot (degrees)")
    return figure


def _half_sphere(axes: Axes, values: np.ndarray, unit: str, **scale: Any) -> None:
    image = axes.imshow(values, extent=(-180, 180, 0, 1), origin="lower", aspect="auto", **scale)
    tilts = (90, 75, 60, 45, 0)
    axes.set_yticks(np.cos(np.radians(tilts)), list(map(str, tilts)))
    axes.set(xticks=range(-180, 181, 90), ylabel="Tilt (degrees)")
    axes.figure.colorbar(image, ax=axes, label=unit, fraction=0.09, pad=0.02)
