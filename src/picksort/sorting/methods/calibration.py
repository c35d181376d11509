"""Turning class scores into probabilities that mean what they say."""

import numpy as np

_STEPS = np.linspace(-6, 2.5, 52)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from scores, along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def calibrate(held_out: np.ndarray, classes: np.ndarray, usual: float) -> float:
    """The gain on held-out scores ``(n, classes)`` that best predicts the true ``classes``.

    It is the posterior's geometric mean, under a prior about the ``usual`` gain that leaves room for no skill.
    """
    gains = usual * np.exp(_STEPS)
    gaps = held_out - held_out.max(axis=1, keepdims=True)
    true = gaps[np.arange(len(classes)), classes].sum()
    fit = np.array([gain * true - np.log(np.exp(gain * gaps).sum(axis=1)).sum() for gain in gains])
    prior = np.log(np.exp(-0.5 * (_STEPS / 0.6) ** 2) + 0.02 * (_STEPS < 0))
    return float(np.exp(softmax(fit + prior) @ np.log(gains)))
