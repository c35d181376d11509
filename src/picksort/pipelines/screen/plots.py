"""The pictures of a screen: its classes, its trends, and its best and worst micrographs."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from picksort.io.ctf_tables import OK
from picksort.particles.plots.class_averages import averages_figure, class_pictures
from picksort.picking.plots.picks import Panel, show_panel
from picksort.plotting.style import COLOURS, new_figure, plain, tidy

_TRENDS = {
    "good": ("Good particles", "min_kept"),
    "defocus": ("Defocus (µm)", None),
    "fit_resolution": ("CTF fit (Å)", "max_fit_resolution"),
    "astigmatism": ("Astigmatism (Å)", "max_astigmatism"),
    "ice": ("Ice ring", "max_ice"),
    "masked": ("Share masked", "max_masked"),
}
"""Each column's label, and the limit on it."""
_BARS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_WIDTH = 8.7


def classes_figure(averages: np.ndarray, table: pd.DataFrame, pixel_size: float) -> Figure:
    """The class averages, with the good ones framed, above a scale bar."""
    figure = averages_figure(
        class_pictures(averages), table["particles"].to_numpy(), table["auto"].to_numpy()
    )
    axes, width = figure.axes[0], averages.shape[-1] * pixel_size
    length = max((bar for bar in _BARS if bar <= 0.8 * width), default=_BARS[0])
    left, right = axes.images[0].get_extent()[:2]
    (bottom, top), end = axes.get_ylim(), left + (right - left) * length / width
    axes.plot([left, end], [bottom + 0.08] * 2, color="black", linewidth=3, solid_capstyle="butt")
    axes.text(end + 0.06, bottom + 0.08, f"{length} Å", va="center", size=8)
    axes.set_ylim(bottom + 0.2, top)
    figure.set_size_inches(figure.get_figwidth(), figure.get_figheight() + 0.2)
    figure.set_dpi(min(110 * _WIDTH / figure.get_figwidth(), 170))
    return figure


def trends_figure(table: pd.DataFrame, limits: Mapping[str, float | None]) -> Figure:
    """What was measured on each micrograph, by its time or else by its number, with the limits."""
    table = table.assign(defocus=(table["defocus_u"] + table["defocus_v"]).astype(float) / 2e4)
    table.loc[table["status"] != OK, ["defocus", "fit_resolution", "astigmatism"]] = np.nan
    is_timed, use = table["minutes"].notna().all(), table["use"].to_numpy()
    x = table["minutes"].to_numpy() if is_timed else np.arange(1, len(table) + 1)
    shown = [name for name in _TRENDS if table[name].notna().any()]
    rows = math.ceil(len(shown) / 2)
    figure, size = new_figure(_WIDTH, 1.7 * rows + 0.5), 16 if len(table) < 300 else 4
    for place, name in enumerate(shown):
        axes = figure.add_subplot(rows, 2, place + 1, sharex=figure.axes[0] if place else None)
        label, limit = _TRENDS[name]
        values = table[name].to_numpy(float)
        axes.scatter(x[use], values[use], size, COLOURS[0], linewidths=0, label="used")
        axes.scatter(x[~use], values[~use], size, COLOURS[5], marker="x", linewidths=1, label="not used")
        if limit and (level := limits[limit]) is not None:
            axes.axhline(level, color=COLOURS[7], linewidth=0.8, linestyle="--", label="limit")
        if place >= len(shown) - 2:
            axes.set_xlabel("Minutes since the first file" if is_timed else "Micrograph", size=9)
        axes.set_ylabel(label, size=9)
        axes.tick_params(labelsize=8)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=not is_timed))
        tidy(axes)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    return figure


def panels_figure(panels: Sequence[Panel], captions: Sequence[str]) -> Figure:
    """Up to three micrographs side by side, with their picks, each under its name and its caption."""
    aspect = max(panel.picture.shape[0] / panel.picture.shape[1] for panel in panels)
    figure = new_figure(_WIDTH, _WIDTH / 3 * float(np.clip(aspect, 0.3, 1.5)) + 0.6)
    for place, (panel, caption) in enumerate(zip(panels, captions, strict=True)):
        axes = figure.add_subplot(1, 3, place + 1)
        show_panel(axes, panel)
        name = panel.title if len(panel.title) <= 40 else f"…{panel.title[-39:]}"
        axes.set_title(plain("\n".join([name, *textwrap.wrap(caption, 44, max_lines=2)])), fontsize=8)
    return figure
