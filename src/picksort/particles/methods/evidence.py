"""Whether a class holds more than can be found in noise.

Any picker finds its own template in noise, and alignment then finds each class in it, so neither a clear average
nor halves that agree prove anything. But a search has limited reach. A score is the log of the odds against noise,
and noise reaches a score ``s`` in fewer than one trial in ``exp(s)``, whatever the template.
"""

import numpy as np
from scipy.special import bdtrc

_TRIALS = 1e8
"""More places, angles and shifts than picker and alignment together try for one particle and one class."""
_SHARE = 0.1
"""The share of a class's members that must score above what noise gives as often."""
_CHANCE = 0.05
"""How often a class with just that share may pass by luck. A few outliers prove nothing."""
_LEAST_NOISE = 0.1
"""The share of a ring's power that is taken for noise, however well the classes explain it."""
_SEARCH_GAIN = 2.0
"""Picks of noise resemble each other too, which can seem to halve the noise."""


def beyond_noise(scores: np.ndarray, labels: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """For each class, whether its best members score higher than picks of noise could.

    ``signal``, ``(classes, rings)``, is the share of the power that each explains in the rings that were scored.
    """
    count = len(signal)
    high = scores * _gains(signal)[labels] > np.log(_TRIALS * count / _SHARE)
    sizes, above = (np.bincount(own, minlength=count) for own in (labels, labels[high]))
    return (above > 0) & (bdtrc(above - 1, sizes, _SHARE) < _CHANCE)


def _gains(signal: np.ndarray) -> np.ndarray:
    """By what factor each class's scores are too low.

    They count all power as noise, so a smooth particle scores little however strong it is.
    """
    noise = np.maximum(1 - signal.sum(axis=0), _LEAST_NOISE)
    energy = signal * np.arange(signal.shape[1])  # A ring's values grow in number with its radius.
    gains = (energy / noise).sum(axis=1) / energy.sum(axis=1).clip(1e-20)
    return np.maximum(gains / _SEARCH_GAIN, 1)
