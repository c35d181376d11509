"""What all plots share. They are drawn without pyplot, so they need no display and keep no global state."""

import warnings
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from picksort.core.errors import PicksortError

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, in inches, that lays itself out."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def plain(text: object) -> str:
    """A user's text for a label, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def tidy(axes: Axes) -> None:
    """Light grid lines and no box."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def save_figure(figure: Figure, path: Path) -> None:
    """Save in the format of the extension. A PNG is marked as ours, so that it is never taken for data."""
    known = figure.canvas.get_supported_filetypes()
    if path.suffix.lower()[1:] not in known:
        raise PicksortError(f"A picture's name must end in .png, .jpg, .pdf or .svg, not '{path.suffix}'.")
    marked = {"metadata": {"Software": "picksort"}, "pil_kwargs": {"compress_level": 3}}
    options: dict = marked if path.suffix.lower() == ".png" else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A file name in a script that the font lacks.
        figure.savefig(path, **options)
