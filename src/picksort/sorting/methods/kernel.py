"""How alike two objects are, and how the labels decide which blocks of features count towards that."""

from dataclasses import dataclass

import numpy as np

from picksort.sorting.methods.sampling import evenly

_LIFT = 0.1
_SHARPNESS = 0.5
_NOISE = 0.02
_PRIOR_SD = 0.7
_MOST_LABELS = 240
_STEPS = 12


@dataclass(frozen=True)
class Kernel:
    """``exp(sharpness * (cos - 1))``, where ``cos`` is the cosine between two weighted points."""

    weights: np.ndarray
    """``(width,)``: the weight of each coordinate."""
    sharpness: float = _SHARPNESS
    noise: float = _NOISE
    """The variance of a label about the function that is learnt."""

    def directions(self, points: np.ndarray) -> np.ndarray:
        """Unit vectors ``(n, width + 1)``. The added coordinate keeps points on one ray apart."""
        lifted = np.empty((len(points), points.shape[1] + 1), np.float32)
        np.multiply(points, np.sqrt(self.weights), out=lifted[:, :-1])
        lifted[:, -1] = np.sqrt(_LIFT)
        lifted /= np.sqrt(np.einsum("ij,ij->i", lifted, lifted))[:, None]
        return lifted

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The likeness ``(n, m)`` of two sets of directions, at most 1."""
        likeness = first @ (second * np.float32(self.sharpness)).T
        likeness -= np.float32(self.sharpness)
        return np.exp(likeness, out=likeness)


def learn_kernel(
    points: np.ndarray, blocks: np.ndarray, classes: np.ndarray, rng: np.random.Generator
) -> Kernel:
    """The kernel under which the labels are most probable, as the outputs of a Gaussian process.

    ``blocks`` gives each coordinate's block. Every block's weight, the sharpness and the noise have a long-tailed
    prior about their first values, so that a few labels move them only when the evidence is strong.
    """
    chosen = evenly(classes, _MOST_LABELS, rng)
    present, codes = np.unique(classes[chosen], return_inverse=True)
    if len(present) < 2:
        return Kernel(np.ones(len(blocks), np.float32))
    parts = [points[chosen][:, blocks == block] for block in range(blocks.max() + 1)]
    products = np.stack([part @ part.T for part in parts])
    targets = np.eye(len(present))[codes]
    logs, step, last = np.zeros(len(parts) + 2), np.full(len(parts) + 2, 0.3), np.zeros(len(parts) + 2)
    for _ in range(_STEPS):  # Resilient propagation: each step follows the gradient's sign alone.
        sign = np.sign(_evidence_slope(logs, products, targets - targets.mean(axis=0)))
        step *= np.where(sign * last > 0, 1.2, np.where(sign * last < 0, 0.5, 1.0))
        logs, last = np.clip(logs + step * sign, -5, 5), sign
    scales = np.exp(logs)
    return Kernel(scales[:-2][blocks].astype(np.float32), _SHARPNESS * scales[-2], _NOISE * scales[-1])


def _evidence_slope(logs: np.ndarray, products: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The gradient of the log posterior, with the signal's variance at its best value.

    Rasmussen and Williams (2006), equation 5.9. ``products`` holds each block's dot products ``(blocks, n, n)``.
    """
    scales, (count, outputs) = np.exp(logs), targets.shape
    weights, sharpness, noise = scales[:-2], _SHARPNESS * scales[-2], _NOISE * scales[-1]
    dots = np.tensordot(weights.astype(np.float32), products, 1).astype(float) + _LIFT
    lengths = np.sqrt(np.outer(dots.diagonal(), dots.diagonal()))
    cosines = dots / lengths
    likeness = np.exp(sharpness * (cosines - 1))
    inverse = np.linalg.inv(likeness + noise * np.eye(count))
    solved = inverse @ targets
    pull = (outputs - 1) / 2 * (solved @ solved.T * count / (solved * targets).sum() - inverse)
    by_cosine = pull * likeness * sharpness
    by_dot = by_cosine / lengths - np.diag((by_cosine * cosines).sum(axis=1) / dots.diagonal())
    by_weight = products.reshape(len(products), -1) @ by_dot.ravel().astype(np.float32) * weights
    slope = np.array([*by_weight, (by_cosine * (cosines - 1)).sum(), pull.trace() * noise])
    return slope - 3 * logs / (2 * _PRIOR_SD**2 + logs**2)  # Student's t with two degrees of freedom.
