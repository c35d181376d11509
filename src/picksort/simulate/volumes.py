"""Specimens with fine detail and RELION's symmetry axes, their true maps, and their particles."""

import numpy as np
import pandas as pd

from picksort.io.optics import CTF_LABELS, MICROSCOPE, into_groups
from picksort.io.particles import NAME
from picksort.io.volumes import with_poses
from picksort.particles.particles import IN_MEMORY, Particles
from picksort.simulate.particles import Specimen, simulate_particles
from picksort.simulate.shapes import Shape
from picksort.volumes.methods.poses import to_euler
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
        domains = (0.34, 0.15, 0.08) + domains * (0.3 if group.order > 24 else 0.4)
    elif group.order > 1:
        height = 0.1 if group.name.startswith("D") else 0
        domains = (0.2, 0, height) + domains * (0.55, 0.8, 0.9)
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


def posed_particles(symmetry: str = "C1", count: int = 100, seed: int = 0) -> Particles:
    """Small, clear particles in memory, 24 px at 6 Å, with their CTFs, their true poses and alternating halves."""
    specimen = Specimen(
        make_specimen(symmetry, sigma=0.04), box=24, diameter=17, pixel_size=6, snr=3, shift=0.5
    )
    made, step = simulate_particles(specimen, count, seed), specimen.pixel_size
    rows = pd.DataFrame(made.ctfs, columns=list(CTF_LABELS.values()))
    rows[NAME] = [f"{number}@simulated.mrcs" for number in range(1, count + 1)]
    tables = into_groups(rows, [CTF_LABELS[name] for name in MICROSCOPE])
    particles = Particles(*tables, IN_MEMORY, arrays={"simulated.mrcs": made.images}).with_sizes(
        specimen.box, step
    )
    return with_poses(particles, to_euler(made.rotations), -made.offsets_yx * step, np.arange(count) % 2)
