"""The default classifier: Gaussian-process regression on the classes, which also learns from unlabelled objects."""

from dataclasses import dataclass, replace

import numpy as np

from picksort.sorting.methods.calibration import calibrate, softmax
from picksort.sorting.methods.kernel import Kernel, learn_kernel
from picksort.sorting.methods.sampling import UNLABELLED, batches, evenly, some

_MOST_ANCHORS = 1500
_GUESSES = 500
_GUESS_NOISE = 1.0
_USUAL_GAIN = 10.0


@dataclass(frozen=True)
class KernelClassifier:
    """Scores each class as a weighted sum of an object's likeness to some anchors."""

    kernel: Kernel
    anchors: np.ndarray
    """``(m, width + 1)`` directions."""
    coefficients: np.ndarray
    """``(m, classes)``."""
    gain: float
    """What scores are multiplied by before the softmax."""

    def scores(self, points: np.ndarray) -> np.ndarray:
        """``(n, classes)`` scores of embedded ``points``, near 1 apart between the right class and the others."""
        scores = np.empty((len(points), self.coefficients.shape[1]), np.float32)
        for rows in batches(len(points), 1024):
            likeness = self.kernel.between(self.kernel.directions(points[rows]), self.anchors)
            scores[rows] = likeness @ self.coefficients
        return scores

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """``(n, classes)`` calibrated probabilities."""
        return softmax(self.gain * self.scores(points))


def fit_classifier(
    points: np.ndarray,
    blocks: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> KernelClassifier:
    """Learn from embedded ``points``, labelled or not.

    Parameters
    ----------
    blocks
        ``(width,)``: each coordinate's block.
    classes
        ``(n,)``: numbers from 0, each used at least once, or ``UNLABELLED``.
    groups
        ``(n,)``: confidence is calibrated by leaving out a whole group at a time.
    """
    rng = np.random.default_rng(seed)
    kernel = learn_kernel(points, blocks, classes, rng)
    chosen = evenly(classes, _MOST_ANCHORS, rng)
    anchors, targets = kernel.directions(points[chosen]), np.eye(classes.max() + 1)[classes[chosen]]
    noise = kernel.noise * _commonness(targets, 1)
    likeness = kernel.between(anchors, anchors).astype(float)
    inverse = np.linalg.inv(likeness + np.diag(noise))
    coefficients = inverse @ _centred(targets)
    gain = _held_out_gain(inverse, coefficients, classes[chosen], None if groups is None else groups[chosen])
    model = KernelClassifier(kernel, anchors, coefficients.astype(np.float32), gain)
    if (classes != UNLABELLED).sum() > len(chosen):
        return _with_all_labels(model, likeness, points, classes)
    others = kernel.directions(points[some(np.flatnonzero(classes == UNLABELLED), _GUESSES, rng)])
    return _with_guesses(model, inverse, others) if len(others) else model


def _centred(targets: np.ndarray) -> np.ndarray:
    return targets - 1 / targets.shape[1]


def _commonness(targets: np.ndarray, floor: float) -> np.ndarray:
    """The size of each row's class over the mean size. As a factor on the noise, it gives classes equal say."""
    sizes = np.maximum(targets.sum(axis=0), floor)
    return (sizes / sizes.mean())[targets.argmax(axis=1)]


def _held_out_gain(
    inverse: np.ndarray, coefficients: np.ndarray, classes: np.ndarray, groups: np.ndarray | None
) -> float:
    """Calibrate on exact leave-one-out, or leave-group-out, scores (Rasmussen and Williams, equation 5.12)."""
    targets = np.eye(coefficients.shape[1])[classes]
    errors, alongside = coefficients / inverse.diagonal()[:, None], np.ones(len(classes))
    for group in () if groups is None else np.unique(groups):
        rows = np.flatnonzero(groups == group)
        errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
        alongside[rows] = targets[rows].sum(axis=0)[classes[rows]]
    learnable = targets.sum(axis=0)[classes] > alongside
    return calibrate((targets - errors)[learnable], classes[learnable], _USUAL_GAIN)


def _with_guesses(model: KernelClassifier, inverse: np.ndarray, others: np.ndarray) -> KernelClassifier:
    """Condition also on the model's own guesses for unlabelled directions, as far noisier labels."""
    across = model.kernel.between(others, model.anchors).astype(float)
    influence, start = across @ inverse, across @ model.coefficients
    covariance = model.kernel.between(others, others) - influence @ across.T
    scores = start
    for _ in range(2):
        guesses = softmax(min(model.gain, _USUAL_GAIN) * scores)
        noise = np.diag(_GUESS_NOISE * _commonness(guesses, 5))
        added = np.linalg.solve(covariance + noise, _centred(guesses) - start)
        scores = start + covariance @ added
    coefficients = np.concatenate([model.coefficients - influence.T @ added, added]).astype(np.float32)
    # Guesses spread the scores out but are no new evidence, so the gain takes that back.
    gain = model.gain * min(1.0, float(start.std() / max(scores.std(), 1e-12)) + 1e-6)
    return KernelClassifier(model.kernel, np.concatenate([model.anchors, others]), coefficients, gain)


def _with_all_labels(
    model: KernelClassifier, likeness: np.ndarray, points: np.ndarray, classes: np.ndarray
) -> KernelClassifier:
    """Refit the anchors' coefficients to more labels than there are anchors, in time linear in the labels."""
    labelled = np.flatnonzero(classes != UNLABELLED)
    targets = np.eye(classes.max() + 1, dtype=np.float32)[classes[labelled]]
    trust = (model.kernel.noise * _commonness(targets, 1))[:, None] ** -0.5
    normal, moment = likeness + 1e-4 * np.eye(len(likeness)), np.zeros(model.coefficients.shape)
    for rows in batches(len(labelled)):
        design = (
            model.kernel.between(model.kernel.directions(points[labelled[rows]]), model.anchors) * trust[rows]
        )
        design = design.astype(float)
        normal += design.T @ design
        moment += design.T @ (_centred(targets[rows]) * trust[rows])
    return replace(model, coefficients=np.linalg.solve(normal, moment).astype(np.float32))
