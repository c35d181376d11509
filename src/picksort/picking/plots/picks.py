"""An image with its picks and its mask, as every picture of picks draws it."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgba

from picksort.core.wording import counted
from picksort.imaging.resample import blur, shrink, to_shrunk
from picksort.plotting.display import for_display
from picksort.plotting.style import COLOURS, plain

PICK, MASK = COLOURS[1], COLOURS[3]
_SIDE = 640


@dataclass(frozen=True)
class Panel:
    """One image to show, with its picks in the input's pixels."""

    title: str
    picture: np.ndarray
    factor: float
    xy: np.ndarray
    diameter: float
    mask: np.ndarray | None = None
    """Of the picture's shape: where nothing is picked."""


def thumbnail(pixels: np.ndarray, diameter: float, side: float = _SIDE) -> tuple[np.ndarray, float]:
    """An 8-bit picture of ``(c, h, w)`` pixels, smoothed so that particles show, and its shrink factor.

    It is at most ``side`` pixels long.
    """
    factor = max(1.0, max(pixels.shape[1:]) / side)
    small = blur(shrink(pixels, factor), diameter / factor / 25)
    if len(small) == 1:  # Most of the shading goes, or it would take up the whole grey scale.
        small -= 0.75 * blur(small, 3 * diameter / factor)
    return for_display(small.numpy()), factor


def draw_circles(axes: Axes, xy: np.ndarray, width: float, colour: str = PICK, **style: object) -> None:
    """Thin circles of a ``width`` round ``(n, 2)`` places, all in the picture's pixels."""
    circles = EllipseCollection(width, width, 0, units="xy", offsets=xy, offset_transform=axes.transData)
    circles.set(facecolor="none", edgecolor=colour, **{"linewidth": np.clip(width / 40, 0.35, 0.8)} | style)
    axes.add_collection(circles, autolim=False)


def draw_picture(axes: Axes, picture: np.ndarray, mask: np.ndarray | None) -> None:
    """An 8-bit picture, tinted where it is masked."""
    axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
    if mask is not None and mask.any():
        axes.imshow(mask[..., None] * np.array(to_rgba(MASK, 0.4), "f4"), interpolation="nearest")
    axes.set_axis_off()


def show_panel(axes: Axes, panel: Panel) -> None:
    """Draw an image with its mask, and a circle round each pick."""
    draw_picture(axes, panel.picture, panel.mask)
    draw_circles(axes, to_shrunk(panel.xy, panel.factor), 1.1 * panel.diameter / panel.factor)
    name = panel.title if len(panel.title) <= 34 else f"{panel.title[:16]}…{panel.title[-17:]}"
    count = counted(len(panel.xy), "pick")
    masked = (
        f", {panel.mask.mean():.0%} masked" if panel.mask is not None and panel.mask.mean() > 0.005 else ""
    )
    axes.set_title(f"{plain(name)}: {count}{masked}", fontsize=9)
