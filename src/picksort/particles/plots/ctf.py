"""Pictures of CTF fits: the rings against the fit."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from picksort.io.ctf_tables import OK
from picksort.plotting.style import COLOURS, new_figure, plain, tidy

if TYPE_CHECKING:
    from picksort.particles.methods.ctf_fit import CtfFit

_WIDTH, _ROW = 11.0, 2.9


def draw_fit(image: str, fit: "CtfFit") -> Figure:
    """One image's rings, in 2D and averaged, against its fit."""
    return draw_fits(pd.DataFrame(), {image: fit})


def draw_fits(table: pd.DataFrame, fits: Mapping[str, "CtfFit"]) -> Figure:
    """Some fits, under an overview of the whole CTF table when that has more."""
    first = int(len(table) > len(fits))
    count = first + len(fits)
    figure = new_figure(_WIDTH, _ROW * count)
    figure.set_layout_engine("none")  # Fixed places take half the time.

    def place(row: int, left: float, width: float, below: float = 0.17) -> Axes:
        return figure.add_axes((left, (count - row - 1 + below) / count, width, (0.88 - below) / count))

    if first:
        _overview(place(0, 0.06, 0.41), place(0, 0.57, 0.41), table)
    for row, (image, fit) in enumerate(fits.items(), start=first):
        rings = place(row, 0.01, 0.23, below=0.03)
        rings.imshow(fit.picture.astype(float), cmap="gray", vmin=-1, vmax=1)
        rings.set_axis_off()
        _profile(place(row, 0.27, 0.71), PurePath(image).name, fit)
    return figure


def _overview(left: Axes, right: Axes, table: pd.DataFrame) -> None:
    good = table[table["status"] == OK]
    defocus = (good["defocus_u"] + good["defocus_v"]) / 2e4
    left.hist(defocus, bins=min(40, max(5, len(good) // 3)), color=COLOURS[0])
    left.set(xlabel="Defocus (µm)", ylabel="Images")
    left.set_title(
        f"{len(good)} of {len(table)} images fitted; below, the best and the worst", loc="left", size=10
    )
    right.plot(defocus, good["fit_resolution"], ".", color=COLOURS[0])
    right.set(xlabel="Defocus (µm)", ylabel="Rings fitted to (Å)")
    for axes in (left, right):
        tidy(axes)


def _profile(axes: Axes, name: str, fit: "CtfFit") -> None:
    (k, seen, model), ctf = fit.profile, fit.ctf
    axes.plot(k, seen, color=COLOURS[0], linewidth=1.2, label="rings")
    axes.plot(k, model * seen.std() / max(model.std(), 1e-9), color=COLOURS[1], linewidth=1, label="fit")
    ticks = np.linspace(k[0], k[-1], 7)
    axes.set_xticks(ticks, [f"{1 / tick:.1f}" for tick in ticks])
    axes.set(xlabel="Spacing (Å)", yticks=[])
    axes.margins(y=0.16)
    axes.legend(loc="upper right", ncols=2, frameon=False)
    found = (
        f"{ctf.defocus / 1e4:.2f} µm, astigmatism {ctf.defocus_u - ctf.defocus_v:.0f} Å, "
        + (f"phase shift {ctf.phase_shift:.0f}°, " if ctf.phase_shift else "")
        + f"score {fit.score:.2f}, to {fit.resolution:.1f} Å"
    )
    title = f"{plain(name[-44:])}: " + (f"FAILED, {fit.failure}" if fit.failure else found)
    axes.set_title(title, loc="left", size=10, color=COLOURS[5] if fit.failure else "black")
    tidy(axes)
