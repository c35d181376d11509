"""Finding the peaks of a map, to a fraction of a pixel."""

import numpy as np
import torch
from scipy.ndimage import map_coordinates
from scipy.spatial import cKDTree


def find_peaks(
    scores: torch.Tensor, distance: float, floor: float = -np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Local maxima of an ``(h, w)`` map above ``floor``, no two closer than ``distance``, best first.

    Returns their ``(n, 2)`` positions as ``(y, x)``, and their ``(n,)`` heights.
    """
    padded = np.pad(scores.float().cpu().numpy(), 1, constant_values=-np.inf)
    inner = padded[1:-1, 1:-1]
    across = np.maximum(np.maximum(padded[:, :-2], padded[:, 2:]), padded[:, 1:-1])
    # Strict towards earlier pixels: a plateau gives one peak, not one for each of its pixels.
    earlier = (inner > across[:-2]) & (inner > padded[1:-1, :-2])
    rows, columns = np.nonzero(earlier & (inner >= across[2:]) & (inner >= across[1:-1]) & (inner > floor))
    heights = inner[rows, columns].astype(np.float64)
    down, rise_down = _vertex(padded[rows, columns + 1], heights, padded[rows + 2, columns + 1])
    along, rise_along = _vertex(padded[rows + 1, columns], heights, padded[rows + 1, columns + 2])
    positions = np.stack([rows + down, columns + along], axis=1)
    heights = heights + rise_down + rise_along
    order = np.argsort(-heights, kind="stable")
    order = order[spread_out(positions[order], distance)]
    return positions[order], heights[order]


def _vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offset and extra height of the top of the parabola through three samples; none at a map's edge."""
    inside = np.isfinite(before) & np.isfinite(after)
    before, after = np.where(inside, before, peak), np.where(inside, after, peak)
    offset = 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-12)
    return offset, 0.25 * (after - before) * offset


def spread_out(positions: np.ndarray, distance: float) -> np.ndarray:
    """Mask of the ``(n, 2)`` positions kept when each in turn removes the later ones within ``distance``."""
    pairs = cKDTree(positions).query_pairs(distance, output_type="ndarray")
    kept = np.ones(len(positions), dtype=bool)
    while len(pairs):
        threatened = np.zeros(len(positions), dtype=bool)
        threatened[pairs[:, 1]] = True
        kept[pairs[~threatened[pairs[:, 0]], 1]] = False
        pairs = pairs[kept[pairs].all(axis=1)]
    return kept


def shoulders(
    scores: torch.Tensor, positions: np.ndarray, heights: np.ndarray, reach: float, dip: float
) -> np.ndarray:
    """Mask of the peaks, given best first, that are only a second summit of a better one within ``reach``.

    A long object may peak at both ends. Between two objects, the map falls by more than the share ``dip`` of
    the lower peak's height above the map's median.
    """
    values = scores.float().cpu().numpy()
    pairs = cKDTree(positions).query_pairs(reach, output_type="ndarray")
    shares, ground = np.linspace(0.25, 0.75, 5)[:, None, None], np.median(values[::3, ::3])
    mask = np.zeros(len(positions), dtype=bool)
    for some in np.array_split(pairs, 1 + len(pairs) // 100_000):
        better, lower = some.T
        line = positions[better] * shares + positions[lower] * (1 - shares)
        saddle = map_coordinates(values, np.moveaxis(line, -1, 0), order=1, mode="nearest").min(axis=0)
        mask[lower[heights[lower] - saddle < dip * (heights[lower] - ground)]] = True
    return mask
