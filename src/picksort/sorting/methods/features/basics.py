"""Brightness and size, alone, so that a class that differs in nothing else is not lost among other features."""

import numpy as np
from scipy import ndimage

from picksort.sorting.methods.features.planes import square

SIDE = 48
_RADIUS = np.hypot(*np.ogrid[(1 - SIDE) / 2 : SIDE / 2, (1 - SIDE) / 2 : SIDE / 2])


def basics(plane: np.ndarray) -> np.ndarray:
    """The values of ``names.BRIGHTNESS`` and ``names.SIZE`` for one channel ``(h, w)``.

    The object is what differs from the border by over half the greatest difference. Sizes are diameters, in
    the input's pixels.
    """
    smooth = ndimage.gaussian_filter(square(plane, SIDE), 1.0, output=np.float64)
    ordered = np.sort(smooth, axis=None)
    brightness = smooth.mean(), smooth[_RADIUS < SIDE / 10].mean(), ordered[20], ordered[-20], smooth.std()
    contrast = np.abs(smooth - np.median(smooth[_RADIUS > SIDE / 2]))
    inside = contrast > contrast.max() / 2
    regions = ndimage.label(inside)[0]
    central = inside & (regions == regions.flat[np.where(inside, _RADIUS, np.inf).argmin()])
    spread = (8 * np.square(_RADIUS[inside]).sum() / max(inside.sum(), 1)) ** 0.5
    diameters = np.array([2 * (inside.sum() / np.pi) ** 0.5, 2 * (central.sum() / np.pi) ** 0.5, spread])
    return np.array([*brightness, max(plane.shape), min(plane.shape), *(diameters * max(plane.shape) / SIDE)])
