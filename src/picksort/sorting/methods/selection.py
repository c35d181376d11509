"""Which objects to show the user next."""

import numpy as np

from picksort.sorting.methods.calibration import softmax
from picksort.sorting.methods.kernel import Kernel
from picksort.sorting.methods.sampling import batches, some

_CROWD = 1500
_REACH = 2.0
_DOUBT_GAIN = 6.0


def doubt(scores: np.ndarray) -> np.ndarray:
    """1 minus the gap between the two likeliest classes, from a classifier's ``(n, classes)`` scores."""
    second, first = np.sort(softmax(_DOUBT_GAIN * scores), axis=1)[:, -2:].T
    return 1 - (first - second)


def herd(
    points: np.ndarray,
    kernel: Kernel,
    doubts: np.ndarray,
    labelled: np.ndarray,
    free: np.ndarray,
    count: int,
    seed: int = 0,
) -> np.ndarray:
    """Choose ``count`` of the ``free`` indices that, with the ``labelled`` ones, best cover the doubtful objects.

    This is Uncertainty Herding (Bae, Oliveira and Sutherland, arXiv:2412.20644): greedily maximise the sum over
    objects of doubt times likeness to the nearest chosen one. A large set is stood in for by a sample, drawn in
    proportion to doubt, and a long list is chosen in several such samples.
    """
    rng, wide = np.random.default_rng(seed), Kernel(kernel.weights, _REACH)
    chosen: list[int] = []
    while len(free) and len(chosen) < count:
        odds = doubts[free].astype(float) + 1e-6
        sampled = len(free) > _CROWD
        crowd = rng.choice(free, _CROWD, replace=False, p=odds / odds.sum()) if sampled else free
        directions = wide.directions(points[crowd])
        known = wide.directions(points[some(np.concatenate([labelled, chosen]).astype(int), 2 * _CROWD, rng)])
        covered = wide.between(directions, known).max(axis=1, initial=0)
        # An object's weight is its doubt over its chance of having been drawn.
        weights = np.maximum(odds.sum() / _CROWD, doubts[crowd]) if sampled else doubts[crowd]
        wanted = min(count - len(chosen), _CROWD // 3 if sampled else len(crowd))
        chosen += crowd[_cover(wide.between(directions, directions), covered, weights, wanted)].tolist()
        free = np.setdiff1d(free, chosen, assume_unique=True)
    return np.array(chosen, int)


def _cover(likeness: np.ndarray, covered: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Greedy maximum coverage. Gains only ever fall, so only the leading one needs refreshing."""
    weights = weights.astype(np.float32)
    gains, chosen = np.maximum(likeness - covered, 0) @ weights, list[int]()
    while len(chosen) < count:
        best = int(gains.argmax())
        gains[best] = np.maximum(likeness[best] - covered, 0) @ weights
        if gains[best] >= gains.max():
            chosen.append(best)
            covered, gains[best] = np.maximum(covered, likeness[best]), -np.inf
    return chosen


def likeness_to(points: np.ndarray, examples: np.ndarray, counter: np.ndarray, seed: int = 0) -> np.ndarray:
    """A score ``(n,)``, higher for objects more like the ``examples`` and less like the ``counter`` examples.

    Both are indices. A random crowd serves as further, much less certain, counter-examples.
    """
    rng, kernel = np.random.default_rng(seed), Kernel(np.ones(points.shape[1], np.float32), 1.0)
    crowd = some(np.setdiff1d(np.arange(len(points)), np.concatenate([examples, counter])), 500, rng)
    parts = some(examples, 500, rng), some(counter, 500, rng), crowd
    sizes = [len(part) for part in parts]
    anchors = kernel.directions(points[np.concatenate(parts)])
    noise = np.diag(np.repeat([0.1, 0.1, 10.0], sizes))
    coefficients = np.linalg.solve(
        kernel.between(anchors, anchors) + noise, np.repeat([1.0, 0.0, 0.0], sizes)
    )
    scores = [
        kernel.between(kernel.directions(points[rows]), anchors) @ coefficients
        for rows in batches(len(points))
    ]
    return np.concatenate(scores)


def of_one_kind(points: np.ndarray, examples: np.ndarray, seed: int = 0) -> bool:
    """Whether the examples resemble each other more than they do objects at large. A single example does."""
    rng, kernel = np.random.default_rng(seed), Kernel(np.ones(points.shape[1], np.float32))
    own = kernel.directions(points[some(examples, 500, rng)])
    crowd = kernel.directions(points[some(np.arange(len(points)), _CROWD, rng)])
    within = (own @ own.T)[np.triu_indices(len(own), 1)]
    across = own @ crowd.T
    return len(own) < 2 or bool(within.mean() > across.mean() + 0.25 * across.std())
