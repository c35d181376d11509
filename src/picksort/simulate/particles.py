"""Stacks of boxed particles with known poses, CTFs and junk."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from picksort.particles.methods.ctf import Ctf, ctf_values, frequencies
from picksort.simulate.shapes import Shape, make_shape

KINDS = ("particle", "empty", "lump", "edge")


@dataclass(frozen=True)
class Specimen:
    """What a simulated stack shows. Lengths are in pixels unless named otherwise."""

    shape: str | Shape = "asymmetric"
    box: int = 64
    diameter: float = 44.0
    pixel_size: float = 4.0
    """In Å."""
    snr: float = 0.15
    """The variance of the signal inside a particle's disc over that of the pixel noise."""
    defocus: tuple[float, float] | None = (10_000.0, 30_000.0)
    """Its range, in Å. None leaves the CTF out."""
    shift: float = 2.0
    """The deviation of a particle from the centre, along each axis."""
    views: int | None = None
    """How many viewing directions there are. None allows all."""
    junk: float = 0.0
    """The share of boxes that hold nothing, a lump of ice or an edge of carbon."""


@dataclass(frozen=True)
class ParticleStack:
    """Simulated bright particles in noise of unit variance, and their answers."""

    images: np.ndarray
    """``(n, box, box)`` float32."""
    kinds: np.ndarray
    """``(n,)``, each one of ``KINDS``."""
    rotations: np.ndarray
    """``(n, 3, 3)``: each takes the shape's ``(x, y, z)`` to the image's, as RELION's matrices do."""
    offsets_yx: np.ndarray
    """``(n, 2)``: the particle's centre, from index ``box // 2``."""
    ctfs: np.ndarray | None
    """``(n, 7)``: the fields of each ``Ctf``."""


def simulate_particles(specimen: Specimen, count: int, seed: int = 0) -> ParticleStack:
    """Draw a stack. Every seed shows the same specimen in the same set of views."""
    rng, box = np.random.default_rng(seed), specimen.box
    shape = make_shape(specimen.shape) if isinstance(specimen.shape, str) else specimen.shape
    rotations, offsets = _rotations(specimen.views, count, rng), rng.normal(0, specimen.shift, (count, 2))
    kinds = rng.choice(KINDS, count, p=[1 - specimen.junk, *[specimen.junk / 3] * 3])
    poses = zip(rotations, offsets, strict=True)
    images = np.array([shape.project(turn, specimen.diameter, box, at) for turn, at in poses], np.float32)
    ctfs = None if specimen.defocus is None else _ctfs(specimen.defocus, count, rng)
    seen = _through_lens(images[:200], None if ctfs is None else ctfs[:200], specimen.pixel_size)
    contrast = np.sqrt(np.square(seen).sum(axis=(1, 2)).mean() / (np.pi * specimen.diameter**2 / 4))
    for index in np.flatnonzero(kinds != "particle"):
        images[index] = _junk(kinds[index], specimen, rng)
    images = _through_lens(images, ctfs, specimen.pixel_size) * np.float32(specimen.snr**0.5 / contrast)
    return ParticleStack(
        images + rng.standard_normal(images.shape, np.float32), kinds, rotations, offsets, ctfs
    )


def _rotations(views: int | None, count: int, rng: np.random.Generator) -> np.ndarray:
    if views is None:
        return Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    fixed = Rotation.from_quat(np.random.default_rng(0).normal(size=(views, 4))).as_matrix()
    in_plane = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi, (count, 1))).as_matrix()
    return in_plane @ fixed[rng.integers(views, size=count)]


def _ctfs(defocus: tuple[float, float], count: int, rng: np.random.Generator) -> np.ndarray:
    ctfs, mean = np.tile(Ctf(0.0).as_tensor().numpy(), (count, 1)), rng.uniform(*defocus, count)
    ctfs[:, :3] = np.c_[1.03 * mean, 0.97 * mean, rng.uniform(0, 180, count)]
    return ctfs


def _through_lens(images: np.ndarray, ctfs: np.ndarray | None, pixel_size: float) -> np.ndarray:
    if ctfs is None:
        return images
    transfer = ctf_values(torch.from_numpy(ctfs), *frequencies(images.shape, pixel_size))
    return torch.fft.irfft2(torch.fft.rfft2(torch.from_numpy(images)) * transfer, s=images.shape[1:]).numpy()


def _junk(kind: str, specimen: Specimen, rng: np.random.Generator) -> np.ndarray:
    """Projected density, on the scale of ``Shape.project``."""
    y, x = (np.mgrid[: specimen.box, : specimen.box] - specimen.box // 2) / specimen.diameter
    if kind == "lump":
        radius, centre = rng.uniform(0.15, 0.55), rng.normal(0, 0.05, 2)
        return rng.uniform(5, 12) * np.sqrt(
            np.clip(radius**2 - (y - centre[0]) ** 2 - (x - centre[1]) ** 2, 0, None)
        )
    if kind == "edge":
        angle = rng.uniform(0, 2 * np.pi)
        across = x * np.cos(angle) + y * np.sin(angle) + rng.normal(0, 0.1)
        return rng.uniform(2, 5) * (across > 0) * np.exp(-np.abs(across) / rng.uniform(0.2, 0.6))
    return np.zeros_like(x)
