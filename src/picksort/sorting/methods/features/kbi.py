"""The 296 KBI features of Kutsuna et al. (2012): the same names and structure, with meanings inferred."""

from functools import lru_cache

import numpy as np

from picksort.sorting.methods.features.moments import (
    histogram_statistics,
    intensity_statistics,
    kernel,
    median_bin,
)
from picksort.sorting.methods.features.planes import robust_range, shrink
from picksort.sorting.methods.features.regions import LEVELS, level_curves, region_sums, shape_measures

BINS = 256
FARTHEST_LAG = 7


def kbi(plane: np.ndarray) -> np.ndarray:
    """The values of ``names.KBI`` for one channel ``(h, w)``. Lengths and areas are in the input's pixels."""
    plane, step = shrink(plane)
    gradient = np.empty_like(plane)
    _sobel(plane, gradient)
    intensity, regions, geometry = zip(_describe(plane, step), _describe(gradient, step), strict=True)
    return np.concatenate([*intensity, np.stack(regions, axis=1).ravel(), *geometry, _correlation(plane)])


@kernel
def _sobel(plane: np.ndarray, out: np.ndarray) -> None:
    """Magnitude of the 3 x 3 Sobel gradient, with the border repeated."""
    height, width = plane.shape
    for y in range(height):
        up, row, down = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
        for x in range(width):
            a, b = max(x - 1, 0), min(x + 1, width - 1)
            across = (up[b] - up[a]) + 2.0 * (row[b] - row[a]) + (down[b] - down[a])
            along = (down[a] - up[a]) + 2.0 * (down[x] - up[x]) + (down[b] - up[b])
            out[y, x] = np.sqrt(across * across + along * along)


def _describe(plane: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Intensity statistics (10), region measures (3, 27) and geometric features (48) of one plane."""
    intensity, regions = np.zeros(10), np.zeros((3, 27))
    intensity_statistics(plane.ravel(), intensity)
    low, high = robust_range(plane)
    pitch = (high - low) / BINS
    gain = 1 / pitch if pitch else 0.0
    bins = np.clip((plane - np.float64(low)) * gain, 0, BINS - 1).astype(np.uint8)
    counts = np.bincount(bins.ravel(), minlength=BINS).astype(float)
    mean = int(min(BINS - 1, max(0, (intensity[3] - low) * gain)))
    for row, cut in zip(regions, (_otsu(counts), median_bin(counts), mean), strict=True):
        row[0] = low + (cut + 1) * pitch
        shape_measures(region_sums(bins > cut), step, row[1:18])
        histogram_statistics(counts[cut + 1 :], row[0] + pitch / 2, pitch, row[18:])
    return intensity, regions, _geometry(bins // (BINS // LEVELS))


def _otsu(counts: np.ndarray) -> int:
    """The last bin of the background, by Otsu's criterion."""
    below, moment = counts.cumsum(), (counts * np.arange(BINS)).cumsum()
    spread = (moment[-1] * below - moment * below[-1]) ** 2
    return int((spread / np.maximum(below * (below[-1] - below), 1)).argmax())


def _geometry(levels: np.ndarray) -> np.ndarray:
    """Statistical geometric features, from each curve over the 31 thresholds, below (0) and above (1) them.

    A curve gives its maximum and average, and the mean and sd of the threshold with the curve as weights.
    """
    curves = np.stack([level_curves(LEVELS - 1 - levels)[:, :0:-1], level_curves(levels)[:, 1:]], axis=1)
    total, thresholds = curves.sum(axis=-1), np.arange(1.0, LEVELS)
    weights = curves / np.maximum(total, 1e-300)[..., None]
    mean = weights @ thresholds
    sd = np.sqrt((weights * (thresholds - mean[..., None]) ** 2).sum(axis=-1))
    return np.stack([curves.max(axis=-1), total / len(thresholds), mean, sd], axis=-1).ravel()


def _correlation(plane: np.ndarray) -> np.ndarray:
    """Nine statistics of the normalised autocorrelation at lags of 2 to 4 pixels, and nine at 5 to 7.

    They are its mean, sd, min, max, range, median, slope with the lag, and its two- and four-fold anisotropy.
    """
    out = np.zeros((2, 9))
    if plane.min() == plane.max():
        return out.ravel()
    centred = plane - plane.mean(dtype=np.float64)
    scaled = (centred / np.sqrt(np.square(centred).mean())).astype(np.float32)
    for row, nearest in zip(out, (2, 5), strict=True):
        offsets, patterns = _lags(nearest, *(min(side - 1, FARTHEST_LAG) for side in plane.shape))
        if count := len(offsets):
            values = np.empty(count)
            _mean_products(scaled, offsets, values)
            mean, ordered = values.sum() / count, np.sort(values)
            slope, twofold, fourfold = patterns @ (values - mean)
            low, high, median = ordered[0], ordered[-1], (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
            row[:] = (
                mean,
                values.std(),
                low,
                high,
                high - low,
                median,
                slope.real,
                abs(twofold),
                abs(fourfold),
            )
    return out.ravel()


@lru_cache
def _lags(nearest: int, down: int, across: int) -> tuple[np.ndarray, np.ndarray]:
    """Half the offsets ``(n, 2)`` in a ring of lags, and the weights ``(3, n)`` of slope and anisotropy."""
    dy, dx = np.mgrid[: down + 1, -across : across + 1].reshape(2, -1)
    used = (np.abs(np.hypot(dy, dx) - nearest - 1) < 1.5) & ((dy > 0) | (dx > 0))
    lags, angles, count = np.hypot(dy, dx)[used], np.arctan2(dy, dx)[used], max(1, used.sum())
    lags -= lags.sum() / count
    patterns = [lags / max(lags @ lags, 1e-9), np.exp(2j * angles) / count, np.exp(4j * angles) / count]
    return np.column_stack([dy[used], dx[used]]), np.array(patterns)


@kernel
def _mean_products(plane: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(offsets)):
        dy, dx = offsets[index, 0], offsets[index, 1]
        height, length = plane.shape[0] - dy, plane.shape[1] - abs(dx)
        total = 0.0
        for y in range(height):
            first, second = plane[y, max(0, -dx) :], plane[y + dy, max(0, dx) :]
            row = np.float32(0)
            for x in range(length):
                row += first[x] * second[x]
            total += float(row)
        out[index] = total / (height * length)
