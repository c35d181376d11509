"""Shape and texture at several scales, weighted towards the centre, unchanged by quarter turns and mirrors.

These are ours, not the paper's. The KBI features weigh every pixel alike, so an object's neighbours count
as much as the object; and they treat each channel alone, so they miss colour and colocalisation.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from picksort.sorting.features.planes import square

SIDE = 64
SIGMAS_PX = (0.8, 1.6, 3.2, 6.4)
WINDOWS = (0.07, 0.14, 0.28)
BANDS, FOLDS = 6, 5


def texture(image: np.ndarray) -> np.ndarray:
    """The values of ``names.TEXTURE``, a row for each channel, for an image ``(c, h, w)``."""
    planes = np.stack([square(plane, SIDE) for plane in image]).astype(np.float64)
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    planes = (planes / np.maximum(planes.std(axis=(1, 2), keepdims=True), 1e-30)).astype(np.float32)
    responses = _responses(planes).reshape(len(planes), len(SIGMAS_PX), -1, SIDE * SIDE)
    mean = responses @ _windows()
    sd = np.sqrt(np.maximum(responses**2 @ _windows() - mean**2, 0))
    cosine, sine = np.split(responses[:, 1, :2] @ _harmonics(), 2, axis=-1)
    return np.concatenate(
        [part.reshape(len(planes), -1) for part in (mean, sd, np.hypot(cosine, sine))], axis=1
    )


def _responses(planes: np.ndarray) -> np.ndarray:
    """The maps ``(c, scales, responses, side, side)``."""
    smooth, slope, curve = _filters()
    rows = [matrix @ planes[:, None] for matrix in (smooth, slope, curve)]
    smooth, slope, curve = (matrix.swapaxes(1, 2) for matrix in (smooth, slope, curve))
    level, dx, dy = rows[0] @ smooth, rows[0] @ slope, rows[1] @ smooth
    xx, yy, xy = rows[0] @ curve, rows[2] @ smooth, rows[1] @ slope
    line, blob = np.sqrt((xx - yy) ** 2 + 4 * xy**2), xx + yy
    angle = _polar()[1]
    radial = dx * np.cos(angle) + dy * np.sin(angle)
    overlaps = level * _others(level), dx * _others(dx) + dy * _others(dy)
    edge, ridge, valley = np.sqrt(dx**2 + dy**2), np.maximum(line - blob, 0), np.maximum(line + blob, 0)
    return np.stack([level, edge, ridge, valley, line, radial, *overlaps], axis=2)


def _others(maps: np.ndarray) -> np.ndarray:
    """For each channel, the mean of the other channels. A lone channel stands for itself, as in grey RGB."""
    return (maps.sum(axis=0) - maps) / (len(maps) - 1) if len(maps) > 1 else maps


@cache
def _polar() -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from the centre, as a share of the side, and its angle."""
    y, x = (np.indices((SIDE, SIDE), dtype=np.float32) - (SIDE - 1) / 2) / SIDE
    return np.hypot(y, x), np.arctan2(y, x)


@cache
def _filters() -> np.ndarray:
    """Gaussian derivatives of order 0, 1 and 2 as matrices ``(3, scales, side, side)``."""
    unit = np.eye(SIDE, dtype=np.float32)
    return np.array(
        [
            [
                sigma**order * ndimage.gaussian_filter1d(unit, sigma, axis=0, order=order)
                for sigma in SIGMAS_PX
            ]
            for order in range(3)
        ]
    )


@cache
def _windows() -> np.ndarray:
    weights = np.stack([np.exp(-0.5 * (_polar()[0].ravel() / width) ** 2) for width in WINDOWS], axis=1)
    return np.where(weights > 1e-6, weights, 0) / weights.sum(axis=0)


@cache
def _harmonics() -> np.ndarray:
    """Cosine, then sine, of 0 to 4 times the angle on each soft ring: ``(pixels, 2 * bands * folds)``."""
    radius, angle = (part.ravel() for part in _polar())
    bands = np.maximum(1 - np.abs(radius * 2 * (BANDS + 0.5) - np.arange(1, BANDS + 1)[:, None] + 0.5), 0)
    waves = (bands / bands.sum(axis=1, keepdims=True))[:, None] * np.exp(
        1j * np.arange(FOLDS)[:, None] * angle
    )
    return np.concatenate([waves.real, waves.imag]).reshape(-1, SIDE * SIDE).T.astype(np.float32)
