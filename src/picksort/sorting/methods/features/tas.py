"""Threshold adjacency statistics (Hamilton et al. 2007, BMC Bioinformatics 8:110)."""

import numpy as np

from picksort.sorting.methods.features.moments import kernel
from picksort.sorting.methods.features.planes import robust_range, shrink

MARGIN = 30


def tas(plane: np.ndarray) -> np.ndarray:
    """The values of ``names.TAS`` for one channel ``(h, w)``, which is first stretched to 0 to 255."""
    plane, _ = shrink(plane)
    low, high = robust_range(plane)
    return adjacency((plane - np.float64(low)) * (255 / (high - low) if high > low else 0.0))


def adjacency(plane: np.ndarray) -> np.ndarray:
    """Shares of the selected pixels that have 0 to 8 selected neighbours, for three selections.

    With ``mu`` the mean of the values above 30, these are ``mu ± 30``, above ``mu - 30``, and above ``mu``.
    """
    bright = plane > MARGIN
    mu = (plane * bright).sum() / max(np.count_nonzero(bright), 1)
    counts, above = np.zeros((3, 2, 10)), plane > mu - MARGIN
    for mask, out in zip((above & (plane < mu + MARGIN), above, plane > mu), counts, strict=True):
        _count_neighbours(mask.view(np.uint8), np.empty(plane.shape[1] + 2, np.uint8), out)
    selected = counts[:, 1, 1:]
    return (selected / np.maximum(selected.sum(axis=1, keepdims=True), 1)).ravel()


@kernel
def _count_neighbours(mask: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
    """Count pixels by their own value and by the sum over their 3 x 3 square."""
    height, width = mask.shape
    for y in range(height):
        up, row, down = mask[max(y - 1, 0)], mask[y], mask[min(y + 1, height - 1)]
        for x in range(width):
            columns[x + 1] = up[x] + row[x] + down[x]
        columns[0], columns[width + 1] = columns[1], columns[width]
        for x in range(width):
            counts[row[x], columns[x] + columns[x + 1] + columns[x + 2]] += 1
