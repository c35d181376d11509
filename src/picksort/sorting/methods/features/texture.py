"""Shape and texture at several scales, weighted towards the centre, unchanged by quarter turns and mirrors.

These are ours, not the paper's. The KBI features weigh every pixel alike, so an object's neighbours count
as much as the object; and they treat each channel alone, so they miss colour and colocalisation.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from picksort.sorting.methods.features.moments import kernel
from picksort.sorting.methods.features.planes import square

SIDE = 64
SIGMAS_PX = (0.8, 1.6, 3.2, 6.4)
WINDOWS = (0.07, 0.14, 0.28)
BANDS, FOLDS = 6, 5

_ORDERS_YX = ((0, 0), (0, 1), (1, 0), (0, 2), (2, 0), (1, 1))
_RESPONSES = 8


def texture(image: np.ndarray) -> np.ndarray:
    """The values of ``names.TEXTURE``, a row for each channel, for an image ``(c, h, w)``."""
    planes = np.stack([square(plane, SIDE) for plane in image]).astype(np.float64)
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    planes = (planes / np.maximum(planes.std(axis=(1, 2), keepdims=True), 1e-30)).astype(np.float32)
    derivatives = _derivatives(planes)
    mean, power = _window_means(derivatives, _outwards(), _windows())
    level, dx, dy = derivatives[:3, :, 1]
    cosine, sine = np.split(np.stack([level, np.sqrt(dx**2 + dy**2)], axis=1) @ _harmonics(), 2, axis=-1)
    parts = mean, np.sqrt(np.maximum(power - mean**2, 0)), np.hypot(cosine, sine)
    return np.concatenate([part.reshape(len(planes), -1) for part in parts], axis=1)


def _derivatives(planes: np.ndarray) -> np.ndarray:
    """``(6, c, scales, pixels)``: the smoothed planes, and their derivatives by x, y, xx, yy and xy."""
    filters = _filters()
    down = filters[:, None] @ planes[:, None]
    found = np.empty((len(_ORDERS_YX), *down.shape[1:]), np.float32)
    across = np.ascontiguousarray(filters.swapaxes(2, 3))
    for out, (y, x) in zip(found, _ORDERS_YX, strict=True):
        np.matmul(down[y], across[x], out=out)
    return found.reshape(*found.shape[:3], -1)


@kernel
def _window_means(derivatives: np.ndarray, outwards: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """``(2, c, scales, responses, windows)``: the weighted mean of each response, and of its square.

    The last two responses are overlaps with the mean of the other channels. A lone channel stands for itself,
    as in grey RGB.
    """
    _, channels, scales, pixels = derivatives.shape
    means = np.empty((2, channels, scales, _RESPONSES, len(windows)), np.float32)
    maps, others = np.empty((_RESPONSES, pixels), np.float32), np.empty((3, pixels), np.float32)
    for channel, scale in np.ndindex(channels, scales):
        others[:], share = 0, np.float32(1 / max(channels - 1, 1))
        for order, other in np.ndindex(3, channels):
            if other != channel or channels == 1:
                _add(others[order], derivatives[order, other, scale], share)
        _respond(derivatives[:, channel, scale].copy(), others, outwards, maps)
        for response, window in np.ndindex(_RESPONSES, len(windows)):
            means[:, channel, scale, response, window] = _weighted(maps[response], windows[window])
    return means


@kernel
def _add(total: np.ndarray, values: np.ndarray, share: np.float32) -> None:
    for at in range(len(total)):
        total[at] += share * values[at]


@kernel
def _respond(own: np.ndarray, others: np.ndarray, outwards: np.ndarray, maps: np.ndarray) -> None:
    """Fill ``maps`` with the level, edge, ridge, valley, line, radial slope and the two overlaps."""
    zero, four = np.float32(0), np.float32(4)
    for at in range(own.shape[1]):
        xx, yy, xy = own[3, at], own[4, at], own[5, at]
        line = np.sqrt((xx - yy) * (xx - yy) + four * xy * xy)
        maps[2, at], maps[3, at], maps[4, at] = max(line - xx - yy, zero), max(line + xx + yy, zero), line
    for at in range(own.shape[1]):
        dx, dy = own[1, at], own[2, at]
        maps[1, at], maps[5, at] = np.sqrt(dx * dx + dy * dy), dx * outwards[0, at] + dy * outwards[1, at]
    for at in range(own.shape[1]):
        maps[0, at], maps[6, at] = own[0, at], own[0, at] * others[0, at]
        maps[7, at] = own[1, at] * others[1, at] + own[2, at] * others[2, at]


@kernel
def _weighted(values: np.ndarray, weights: np.ndarray) -> tuple[np.float32, np.float32]:
    total = power = np.float32(0)
    for at in range(len(values)):
        total += weights[at] * values[at]
        power += weights[at] * values[at] * values[at]
    return total, power


@cache
def _polar() -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from the centre, as a share of the side, and its angle."""
    y, x = (np.indices((SIDE, SIDE), dtype=np.float32) - (SIDE - 1) / 2) / SIDE
    return np.hypot(y, x), np.arctan2(y, x)


@cache
def _outwards() -> np.ndarray:
    """``(2, pixels)``: the x and y of the direction away from the centre."""
    angle = _polar()[1].ravel()
    return np.stack([np.cos(angle), np.sin(angle)])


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
    weights = np.stack([np.exp(-0.5 * (_polar()[0].ravel() / width) ** 2) for width in WINDOWS])
    return np.where(weights > 1e-6, weights, 0) / weights.sum(axis=1, keepdims=True)


@cache
def _harmonics() -> np.ndarray:
    """Cosine, then sine, of 0 to 4 times the angle on each soft ring: ``(pixels, 2 * bands * folds)``."""
    radius, angle = (part.ravel() for part in _polar())
    bands = np.maximum(1 - np.abs(radius * 2 * (BANDS + 0.5) - np.arange(1, BANDS + 1)[:, None] + 0.5), 0)
    waves = (bands / bands.sum(axis=1, keepdims=True))[:, None] * np.exp(
        1j * np.arange(FOLDS)[:, None] * angle
    )
    return np.concatenate([waves.real, waves.imag]).reshape(-1, SIDE * SIDE).T.astype(np.float32)
