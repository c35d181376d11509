"""Crystalline ice, from the sharp rings that it adds to a micrograph's spectrum."""

import math

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

_RINGS = (3.35, 4.0)
"""In Å. Hexagonal ice reflects at 3.90, 3.67 and 3.44 Å, and cubic ice at 3.67 Å."""
_STEP = 0.002
"""The width of a ring of the spectrum, in 1/Å."""
_NEIGHBOURS = 21
_TILE, _TILES_ACROSS = 512, 4


def ice_ring(pixels: np.ndarray, pixel_size: float) -> float:
    """The power of the strongest of ice's rings in ``(h, w)`` pixels, over that of the rings beside it.

    Vitreous ice gives about 1, as its own ring is broad. It is NaN if the pixels are too large to show the rings.
    """
    side = min(_TILE, *pixels.shape)
    step = max(_STEP, 1 / (side * pixel_size))
    last = math.ceil(1 / _RINGS[0] / step)
    if 2 * pixel_size >= _RINGS[0] or last < _NEIGHBOURS:
        return math.nan
    tops, lefts = (
        np.linspace(0, length - side, min(_TILES_ACROSS, math.ceil(length / side))).astype(int)
        for length in pixels.shape
    )
    tiles = np.array([pixels[top : top + side, left : left + side] for top in tops for left in lefts], "f4")
    power = np.square(np.abs(fft.rfft2(tiles - tiles.mean(axis=(1, 2), keepdims=True)))).mean(axis=0)
    radius = np.hypot(fft.fftfreq(side, pixel_size)[:, None], fft.rfftfreq(side, pixel_size))
    # The tiles' edges and a detector's stripes lie on the axes.
    rings, power = np.rint(radius[1:, 1:] / step).astype(int).ravel(), power[1:, 1:].ravel()
    profile = np.bincount(rings, power) / np.bincount(rings).clip(1)
    ratios = profile / median_filter(profile, _NEIGHBOURS).clip(1e-30)
    return float(ratios[math.floor(1 / _RINGS[1] / step) : last + 1].max())
