"""Particles as clouds of Gaussian beads, and their projections."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from picksort.core.choices import check_choice

# Symmetry, beads in one subunit, that subunit's place, and its spread; lengths are in diameters.
_RECIPES = {
    "asymmetric": ("C1", 14, (0.0, 0.0, 0.0), (0.2, 0.16, 0.13)),
    "dimeric": ("C2", 7, (0.22, 0.0, 0.0), (0.12, 0.09, 0.09)),
    "barrel": ("D7", 2, (0.33, 0.0, 0.18), (0.03, 0.03, 0.09)),
    "octahedral": ("O", 2, (0.34, 0.15, 0.08), (0.05, 0.05, 0.05)),
    "icosahedral": ("I", 1, (0.36, 0.14, 0.05), (0.03, 0.03, 0.03)),
}
SHAPES = (*_RECIPES, "sphere", "rod")


@dataclass(frozen=True)
class Shape:
    """A 3D particle of diameter 1, with its centre of mass at the origin."""

    beads: np.ndarray
    """``(n, 3)`` bead centres as ``(x, y, z)``."""
    sigma: float
    """The beads' standard deviation."""

    def project(self, rotation: np.ndarray, diameter: float, size: int, offset_yx: np.ndarray) -> np.ndarray:
        """The ``(size, size)`` projection along z after a ``(3, 3)`` rotation, with a sum of ``diameter ** 2``.

        The particle's centre lies at index ``size // 2`` plus ``offset_yx``.
        """
        x, y, _ = rotation @ self.beads.T * diameter
        steps, sigma = np.arange(size) - size // 2, max(self.sigma * diameter, 0.5)
        rows = np.exp(-0.5 * ((steps[:, None] - y - offset_yx[0]) / sigma) ** 2)
        columns = np.exp(-0.5 * ((steps[:, None] - x - offset_yx[1]) / sigma) ** 2)
        return rows @ columns.T * diameter**2 / (2 * np.pi * sigma**2 * len(x))


def make_shape(name: str, seed: int = 0) -> Shape:
    """One of ``SHAPES``. The seed places the beads of its subunit."""
    check_choice("shape", name, SHAPES)
    if name == "sphere":
        grid = np.stack(np.meshgrid(*[np.linspace(-0.45, 0.45, 9)] * 3), axis=-1).reshape(-1, 3)
        return Shape(grid[np.linalg.norm(grid, axis=1) <= 0.46], 0.06)
    if name == "rod":
        return Shape(np.linspace(-0.42, 0.42, 12)[:, None] * [1, 0, 0], 0.06)
    group, count, place, spread = _RECIPES[name]
    subunit = place + np.random.default_rng(seed).uniform(-1.7, 1.7, (count, 3)) * spread
    beads = np.concatenate(subunit @ Rotation.create_group(group).as_matrix().transpose(0, 2, 1))
    beads -= beads.mean(axis=0)
    sigma = 0.09 if len(beads) < 20 else 0.065
    return Shape(beads * (0.5 - sigma) / np.linalg.norm(beads, axis=1).max(), sigma)
