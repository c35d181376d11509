"""Compiled statistics of pixel values.

Kernels in this package are plain loops: array expressions would multiply the time of their first compilation.
"""

import numpy as np

from picksort.imaging.compiled import compiled

kernel = compiled(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")


@kernel
def fullest(counts: np.ndarray) -> int:
    """The first bin with the highest count."""
    best = 0
    for index in range(len(counts)):
        if counts[index] > counts[best]:
            best = index
    return best


@kernel
def intensity_statistics(values: np.ndarray, out: np.ndarray) -> None:
    """Fill ten zeros with ``names.INTENSITY`` of a float32 vector. The mode is taken over 32 bins."""
    if values.size == 0:
        return
    low, high, total = values[0], values[0], 0.0
    for value in values:
        low, high, total = min(low, value), max(high, value), total + value
    mean, span = total / values.size, np.float64(high) - low
    out[0], out[1], out[3], out[4] = low, high, mean, low
    if span == 0:
        return
    counts = np.zeros(32)
    second = third = fourth = 0.0
    gain = 32 / span
    for value in values:
        counts[min(31, int((np.float64(value) - low) * gain))] += 1
        offset = value - mean
        squared = offset * offset
        second, third, fourth = second + squared, third + squared * offset, fourth + squared * squared
    sd = np.sqrt(second / values.size)
    out[2], out[4] = span, low + (fullest(counts) + 0.5) / gain
    out[5], out[6], out[7] = mean - out[4], sd, sd / span
    out[8], out[9] = third / values.size / sd**3, fourth / values.size / sd**4 - 3


@kernel
def median_bin(counts: np.ndarray) -> int:
    """The bin that holds the middle value."""
    left = 0.0
    for count in counts:
        left += count / 2
    for index in range(len(counts)):
        left -= counts[index]
        if left <= 0:
            return index
    return 0


@kernel
def histogram_statistics(counts: np.ndarray, origin: float, pitch: float, out: np.ndarray) -> None:
    """Fill nine zeros with the min, max, range, mean, median, mode, sd, skew and kurtosis of binned values.

    Bin ``i`` stands for the value ``origin + i * pitch``.
    """
    first, last, total, mean = len(counts), 0, 0.0, 0.0
    for index in range(len(counts)):
        if counts[index]:
            first, last, total, mean = (
                min(first, index),
                index,
                total + counts[index],
                mean + index * counts[index],
            )
    if total == 0:
        return
    mean /= total
    second = third = fourth = 0.0
    for index in range(len(counts)):
        offset = index - mean
        part = counts[index] / total * offset * offset
        second, third, fourth = second + part, third + part * offset, fourth + part * offset * offset
    out[0], out[1], out[2] = origin + first * pitch, origin + last * pitch, (last - first) * pitch
    out[3], out[4] = origin + mean * pitch, origin + median_bin(counts) * pitch
    out[5], out[6] = origin + fullest(counts) * pitch, np.sqrt(second) * pitch
    if last > first:
        out[7], out[8] = third / second / np.sqrt(second), fourth / second / second - 3
