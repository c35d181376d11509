"""Specimens with fine detail and RELION's symmetry axes, and their true maps."""

import numpy as np

from picksort.simulate.shapes import Shape
from picksort.volumes.methods.symmetry import Symmetry

_DOMAINS, _BEADS_A_DOMAIN, _DOMAIN_SPREAD = 14, 9, 0.045
_SHELL_FROM = 12
"""Groups of this order and more make hollow shells."""


def make_specimen(symmetry: str = "C1", seed: int = 0, sigma: float = 0.022) -> Shape:
    """A particle made of domains, each a cluster of beads whose deviation is ``sigma`` diameters.

    Examples
    --------
    >>> len(make_specimen("C2").beads)
    126
    """
    group, rng = Symmetry.named(symmetry), np.random.default_rng(seed)
    domains = rng.uniform(-1, 1, (max(2, _DOMAINS // group.order), 3)) * (0.3, 0.25, 0.2)
    if group.order >= _SHELL_FROM:
        domains = (0.34, 0.15, 0.08) + domains * (0.4, 0.3)[group.order > 24]
    elif group.order > 1:
        domains = (0.2, 0, 0.1 * symmetry.upper().startswith("D")) + domains * (0.55, 0.8, 0.9)
    count = _BEADS_A_DOMAIN if group.order < _SHELL_FROM else 3
    subunit = domains.repeat(count, axis=0) + rng.normal(0, _DOMAIN_SPREAD, (count * len(domains), 3))
    beads = np.concatenate(subunit @ group.matrices)
    beads -= beads.mean(axis=0)
    return Shape(beads * (0.5 - sigma) / np.linalg.norm(beads, axis=1).max(), sigma)


def true_map(shape: Shape, diameter: float, box: int) -> np.ndarray:
    """The ``[z, y, x]`` density whose sum along z is ``shape.project`` with no rotation. Lengths are in pixels."""
    steps, sigma = np.arange(box) - box // 2, max(shape.sigma * diameter, 0.5)
    x, y, z = np.exp(-0.5 * ((steps - diameter * shape.beads.T[:, :, None]) / sigma) ** 2)
    volume = z.T @ (y[:, :, None] * x[:, None]).reshape(len(x), -1)
    scale = diameter**2 / ((2 * np.pi * sigma**2) ** 1.5 * len(x))
    return (volume.reshape(box, box, box) * scale).astype(np.float32)
