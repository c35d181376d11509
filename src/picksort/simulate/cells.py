"""Fluorescent cells in known phases of division: DNA in one channel and tubulin in another."""

from collections.abc import Sequence

import numpy as np

PHASES = ("interphase", "prophase", "metaphase", "anaphase", "apoptotic")


def simulate_cells(
    count: int, *, size: int = 48, shares: Sequence[float] | None = None, photons: float = 25.0, seed: int = 0
) -> tuple[np.ndarray, list[str]]:
    """Draw cells at random angles, sizes and brightness, each with part of a neighbour.

    Parameters
    ----------
    count, size
        How many cells, and the side of each image in pixels.
    shares
        The chance of each of ``PHASES``; equal by default.
    photons
        The mean count in a bright pixel. Fewer give more noise.

    Returns
    -------
    images
        uint8 ``(count, 3, size, size)``, with DNA in magenta and tubulin in green.
    labels
        Each cell's phase.

    Examples
    --------
    >>> import picksort
    >>> images, labels = picksort.simulate_cells(5, size=33)
    >>> images.shape, len(labels)
    ((5, 3, 33, 33), 5)
    """
    rng = np.random.default_rng(seed)
    labels = rng.choice(PHASES, count, p=shares).tolist()
    y, x = (np.indices((size, size)) - (size - 1) / 2) / size
    images = np.empty((count, 3, size, size), np.uint8)
    for image, label in zip(images, labels, strict=True):
        here, neighbour = x + 1j * y - 0.03 * _normal(rng, 1), x + 1j * y - 0.8 * _turn(rng)
        light = _cell(label, here * _turn(rng) / rng.uniform(0.8, 1.2), rng) + 0.6 * _cell(
            PHASES[0], neighbour, rng
        )
        counts = rng.poisson(photons * (0.06 + light * rng.uniform(0.55, 1.2, (2, 1, 1))))
        image[:] = np.minimum(counts * (170 / photons), 255)[[0, 1, 0]]
    return images, labels


def _normal(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.standard_normal(count) + 1j * rng.standard_normal(count)


def _turn(rng: np.random.Generator) -> complex:
    return np.exp(2j * np.pi * rng.random())


def _oval(at: np.ndarray, along: float, across: float) -> np.ndarray:
    return 1 / (1 + ((at.real / along) ** 2 + (at.imag / across) ** 2) ** 5)


def _spots(at: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    return np.tanh(np.exp(-0.5 * np.abs((at[..., None] - centres) / radius) ** 2).sum(axis=-1))


def _cell(phase: str, at: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """DNA and tubulin ``(2, h, w)`` at complex places in the cell's own frame, whose real axis is the spindle's."""
    nucleus = _oval(at, rng.uniform(0.22, 0.29), 0.21)
    spread = 0.4 * _oval(at, 0.46, 0.38) * (1 - 0.6 * nucleus)
    rounded, plate = (
        0.25 * _oval(at, 0.34, 0.31),
        0.02 * rng.standard_normal(10) + 1j * np.linspace(-0.17, 0.17, 10),
    )
    if phase == "interphase":
        return np.stack([nucleus * (0.6 - 0.3 * _spots(at, 0.08 * _normal(rng, 2), 0.035)), spread])
    if phase == "prophase":
        threads = _spots(at, 0.12 * _normal(rng, 16), 0.025)
        return np.stack(
            [nucleus * (0.3 + 0.8 * threads), spread + 0.4 * _spots(at, np.array([0.27, -0.27]), 0.04)]
        )
    if phase == "metaphase":
        return np.stack([1.2 * _spots(at, plate, 0.035), rounded + 0.6 * _oval(at, 0.24, 0.14)])
    if phase == "anaphase":
        gap = rng.uniform(0.08, 0.2)
        plates = np.concatenate([0.75 * plate + gap, 0.75 * plate - gap])
        return np.stack([1.1 * _spots(at, plates, 0.03), rounded + 0.45 * _oval(at, gap + 0.14, 0.11)])
    fragments = _spots(at, 0.09 * _normal(rng, int(rng.integers(3, 7))), 0.04)
    return np.stack([1.5 * fragments, 0.3 * _spots(at, 0.13 * _normal(rng, 7), 0.08)])
