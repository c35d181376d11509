"""How evenly particles' views cover a map, and its resolution in each direction.

References: Baldwin and Lyumkis, Prog Biophys Mol Biol 150:160 (2020), for the sampling compensation factor; Tan
et al., Nat Methods 14:793 (2017), for the FSC in cones.
"""

import math

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from picksort.volumes.methods.fsc import last_shell, shell_products

ONE_SIDED = 0.5
"""The sampling factor under which views are one-sided. A full ring of side views has 0.8."""
_ROWS, _FINE_ROWS = 12, 24
_CONE_DEG, _SLICE_DEG = 20, 5
_MOST_VIEWS = 20_000
_POOLED_SHELLS, _FIRST_SHELL = 3, 5
"""Coarser shells have too few values in a cone, and are taken whole."""
_LEAST_COVER = 0.01


def cell_centres(rows: int = _ROWS) -> np.ndarray:
    """``(rows, 4 * rows, 3)`` unit vectors: cells of equal area on the half sphere, by z and then by azimuth."""
    z, azimuth = np.meshgrid(
        (np.arange(rows) + 0.5) / rows,
        ((np.arange(4 * rows) + 0.5) / (2 * rows) - 1) * math.pi,
        indexing="ij",
    )
    across = np.sqrt(1 - z**2)
    return np.stack([across * np.cos(azimuth), across * np.sin(azimuth), z], axis=-1)


def cell_numbers(x: np.ndarray, y: np.ndarray, z: np.ndarray, rows: int) -> np.ndarray:
    """The flat index of the cell that each vector, or its opposite, points to."""
    signs = np.where(z < 0, np.float32(-1), np.float32(1))
    row = rows * np.abs(z) / np.sqrt(x**2 + y**2 + z**2).clip(1e-9)
    column = 2 * rows * (np.arctan2(signs * y, signs * x) / math.pi + 1)
    return row.astype(int).clip(0, rows - 1) * 4 * rows + column.astype(int) % (4 * rows)


def slice_counts(views: np.ndarray) -> np.ndarray:
    """For each of the ``cell_centres``: how many of the ``(n, 3)`` views' Fourier slices pass close by it."""
    if len(views) > _MOST_VIEWS:
        views = np.random.default_rng(0).choice(views, _MOST_VIEWS, replace=False)
    heights = cell_centres().astype(np.float32) @ views.T.astype(np.float32)
    return (np.abs(heights) < math.sin(math.radians(_SLICE_DEG))).sum(axis=-1)


def sampling_factor(views: np.ndarray) -> float:
    """The share of the particles that would give as good a map, were their ``(n, 3)`` views even: 0 to 1.

    Examples
    --------
    >>> round(sampling_factor(cell_centres().reshape(-1, 3)), 1), sampling_factor(np.eye(3)[[2] * 500]) < 0.1
    (1.0, True)
    """
    counts = slice_counts(views)
    even = min(len(views), _MOST_VIEWS) * math.sin(math.radians(_SLICE_DEG))
    # Adding one takes out the unevenness that chance alone gives to a few particles.
    return min(1.0, float(1 / (even * (1 / (counts + 1)).mean())))


def cone_shells(first: np.ndarray, second: np.ndarray, views: np.ndarray) -> np.ndarray:
    """For each of the ``cell_centres``: the last shell to which two maps agree within a cone round it.

    A cone that next to none of the ``(n, 3)`` views reach holds only what leaks in from its neighbours. It has 0.
    """
    box, centres = len(first), cell_centres()
    steps = fft.fftfreq(box, 1 / box).astype(np.float32)
    x, y, z = np.abs(steps[: box // 2 + 1]), steps[:, None], steps[:, None, None]
    fine = cell_centres(_FINE_ROWS).reshape(-1, 3)
    sums = shell_products(first, second, cell_numbers(x, y, z, _FINE_ROWS), len(fine))
    inside = np.abs(centres @ fine.T) > math.cos(math.radians(_CONE_DEG))
    # Each shell counts alike, since a cone holds few values and the coarsest would outweigh the rest.
    sums /= np.sqrt(sums[1].sum(0) * sums[2].sum(0)).clip(1e-30)
    both, one, other = (uniform_filter1d(inside @ each, _POOLED_SHELLS) for each in sums)
    curves = both / np.sqrt((one * other).clip(1e-30))
    curves[..., :_FIRST_SHELL] = sums[0].sum(0)[:_FIRST_SHELL]
    shells = np.apply_along_axis(last_shell, -1, curves)
    counts = slice_counts(views).ravel()
    near = np.abs(centres @ centres.reshape(-1, 3).T) > math.cos(math.radians(_CONE_DEG))
    return np.where(near @ counts / near.sum(-1) < _LEAST_COVER * counts.mean(), 0, shells)
