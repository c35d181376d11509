"""Which class averages can be views of one particle.

Any two projections of one object have a common line: a direction in each along which their Fourier transforms are
equal. Averages of objects that differ in size or shape have none, however they are turned.
"""

import numpy as np

_DIRECTIONS = np.arange(36) * np.pi / 36
_CYCLES = np.arange(1, 6.1, 0.5)
"""The detail that is compared, in cycles across the mask. Even a small class has this much."""
_SHIFTS = np.linspace(-0.12, 0.12, 13)
"""Along a line, in diameters, since two classes need not have the same centre."""
_APART = 0.06
"""One less the correlation of the best common lines, on average, from which two groups differ."""


def like_views(densities: np.ndarray, diameter_px: float) -> np.ndarray:
    """A number for each of ``(n, box, box)`` averages on a zero background: the same for views of one particle."""
    from scipy.cluster.hierarchy import fcluster, linkage  # Slow to load, and `keep` has no use for it.

    if len(densities) < 2:
        return np.ones(len(densities), int)
    lines = _lines(densities, diameter_px)
    moves = np.exp(2j * np.pi * np.outer(_SHIFTS, _CYCLES))
    distances = []
    for number, own in enumerate(lines[:-1]):
        tried = (np.concatenate([own, own.conj()])[:, None] * moves).reshape(-1, len(_CYCLES))
        correlations = _as_real(lines[number + 1 :]) @ _as_real(tried).T
        distances.append(1 - correlations.max(axis=(1, 2)))
    return fcluster(linkage(np.concatenate(distances).clip(0), "average"), _APART, "distance")


def _lines(densities: np.ndarray, diameter_px: float) -> np.ndarray:
    """``(n, directions, cycles)``: lines through each transform, of unit length, weighted by their frequency."""
    steps = (np.arange(densities.shape[-1]) - densities.shape[-1] // 2) / diameter_px
    masked = densities * (np.hypot(steps[:, None], steps) < 0.55)
    down, across = (
        np.exp(-2j * np.pi * np.outer(steps, np.outer(part(_DIRECTIONS), _CYCLES)))
        for part in (np.sin, np.cos)
    )
    lines = np.array([(image @ across * down).sum(axis=0) for image in masked])
    lines = lines.reshape(len(masked), len(_DIRECTIONS), len(_CYCLES)) * _CYCLES
    return lines / np.linalg.norm(lines, axis=2, keepdims=True).clip(1e-30)


def _as_real(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values.real, values.imag], axis=-1, dtype=np.float32)
