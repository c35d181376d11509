"""Replacing the isolated, extreme pixels that a detector's faults and X-rays leave in a micrograph.

A pixel is hot (or dead) if it is far outside the image's own range, and the ring of pixels two steps away is not.
So clusters of a few pixels are replaced, and gold beads, ice and the tail of a counting camera's noise are not.
"""

import numpy as np

_SAMPLE = 1 << 16
_USUAL_SHARE, _BEYOND = 0.995, 3
"""A hot pixel is so many times further from the median than this share of pixels: 8.4 SD in Gaussian noise."""
_RING_YX = np.array([(y, x) for y in range(-2, 3) for x in range(-2, 3) if 2 in (abs(y), abs(x))]).T
_MOST_OF_RING = 0.35
"""How far from the median, as a share of the pixel's own distance, four fifths of its ring must stay."""


def without_hot_pixels(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """An ``(h, w)`` image with each hot pixel replaced by the median of its ring, and how many there were."""
    sample = pixels[tuple(np.random.default_rng(0).integers(side, size=_SAMPLE) for side in pixels.shape)]
    middle = float(np.median(sample))
    reach = _BEYOND * float(np.quantile(np.abs(sample.astype(float) - middle), _USUAL_SHARE))
    rows = np.flatnonzero((pixels.max(axis=1) > middle + reach) | (pixels.min(axis=1) < middle - reach))
    if not (reach and len(rows)):
        return pixels, 0
    places, x = np.nonzero(np.abs(pixels[rows].astype(np.float32) - middle) > reach)
    y = rows[places]
    rings = pixels[_reflected(y, _RING_YX[0], pixels.shape[0]), _reflected(x, _RING_YX[1], pixels.shape[1])]
    shares = (rings.astype(float) - middle) / (pixels[y, x].astype(float) - middle)[:, None]
    hot = np.quantile(shares, 0.8, axis=1) < _MOST_OF_RING
    if not hot.any():
        return pixels, 0
    mended = pixels.copy()
    mended[y[hot], x[hot]] = np.median(rings[hot], axis=1)
    return mended, int(hot.sum())


def _reflected(places: np.ndarray, steps: np.ndarray, side: int) -> np.ndarray:
    """``(n, steps)`` places along an axis, where a step past the edge goes the other way."""
    moved = places[:, None] + steps
    return np.where((moved < 0) | (moved >= side), places[:, None] - steps, moved).clip(0, side - 1)
