"""What the preview keeps of the few images that it shows: a megabyte or two each, whatever their size."""

from dataclasses import dataclass

import numpy as np

from picksort.imaging.resample import from_shrunk, to_shrunk
from picksort.picking.methods.model import Scan
from picksort.picking.plots.picks import thumbnail
from picksort.plotting.display import display_limits, for_display

_DETAIL_WIDTH, _DETAIL_DIAMETER = 28, 36
"""A detail is so many diameters wide, and a diameter is at most so many of its pixels."""
_BEST = 50


@dataclass(frozen=True)
class Picture:
    """A part of an image in 8 bits, with its mask."""

    pixels: np.ndarray
    mask: np.ndarray
    factor: float
    corner: np.ndarray
    """The ``x`` and ``y`` of its first pixel in the input."""

    def places(self, xy: np.ndarray) -> np.ndarray:
        """Where ``(n, 2)`` places of the input lie in it."""
        return to_shrunk(xy - self.corner, self.factor)


@dataclass(frozen=True)
class Sample:
    """One image, whole and in a finer detail that lies among its best picks. It suits any threshold."""

    whole: Picture
    detail: Picture
    peaks: np.ndarray
    """``(n, 3)``: the ``x``, ``y`` and score of the picks in the detail, best first, weak ones included."""

    @staticmethod
    def of(pixels: np.ndarray, scan: Scan, diameter: float, working_factor: float) -> "Sample":
        """Of ``(c, h, w)`` pixels whose ``scan`` was made after shrinking by ``working_factor``."""

        def picture(corner: np.ndarray, small: np.ndarray, factor: float) -> Picture:
            lines = []
            for start, count, limit in zip(corner[::-1], small.shape, scan.mask.shape, strict=False):
                in_input = start + from_shrunk(np.arange(count), factor)
                lines.append(to_shrunk(in_input, working_factor).round().astype(int).clip(0, limit - 1))
            mask = scan.mask[np.ix_(*lines)]
            return Picture(_stretched(small, ~mask), mask, factor, corner)

        size = np.array(pixels.shape[:0:-1])
        extent = np.minimum(round(_DETAIL_WIDTH * diameter), size)
        centre = central(scan.xy[:_BEST], size / 2)
        start = (centre - extent / 2).clip(0, size - extent).astype(int)
        (left, top), (right, bottom) = start, start + extent
        finest = extent.max() * _DETAIL_DIAMETER / diameter
        detail = picture(start, *thumbnail(pixels[:, top:bottom, left:right], diameter, finest))
        inside = ((scan.xy >= start) & (scan.xy <= start + extent - 1)).all(axis=1)
        peaks = np.column_stack([scan.xy, scan.scores])[inside]
        return Sample(picture(np.zeros(2, int), *thumbnail(pixels, diameter)), detail, peaks)


def _stretched(picture: np.ndarray, where: np.ndarray) -> np.ndarray:
    """An 8-bit picture whose grey scale is spent on one part of it, and not on a black corner."""
    if picture.ndim > 2 or where.all() or not where.any():
        return picture
    return for_display(picture[None], display_limits(picture[where][None, :, None]))


def central(xy: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The one of ``(n, 2)`` places that is nearest their middle, if there are any."""
    return xy[np.linalg.norm(xy - np.median(xy, axis=0), axis=1).argmin()] if len(xy) else otherwise
