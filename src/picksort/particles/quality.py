"""Telling good classes from junk, with no model of any specimen.

The views of one particle are about as strong as each other, hold the same mass, and end within the mask.
So the largest group of like classes is taken as the specimen, and each class is judged against it.
"""

import numpy as np

GOOD = 0.5
"""The quality from which a class is kept."""

_NOISE_SCORE = 7.0
"""About what pure noise scores, given the freedom to choose a class and a pose."""
_SURE_SCORE = 4 * _NOISE_SCORE
_LEAST_CYCLES = 4
"""The detail across the diameter on which the halves of a real class agree, at the least."""
_UNLIKE = 0.42
"""The difference in mass and rim that halves a class's quality."""


def class_quality(
    averages: np.ndarray, scores: np.ndarray, sizes: np.ndarray, resolution_px: np.ndarray, diameter_px: float
) -> np.ndarray:
    """From 0 to 1 for each of ``(classes, box, box)`` averages, given its members' median score.

    Faint classes, of empty ice or of picks with nothing in common, lose by their score. Lumps of ice lose by
    their mass; edges and aggregates by their mass and by what lies on their rim. A class whose halves do not
    agree loses even if no other is better.
    """
    box = averages.shape[-1]
    radius = np.hypot(*(np.mgrid[:box, :box] - box // 2)) / diameter_px
    inside, rim = averages[:, radius < 0.42], averages[:, (radius >= 0.42) & (radius < 0.55)]
    contrast, scores = (
        np.maximum(inside.std(axis=1), 1e-6 * abs(averages).max() + 1e-12),
        np.maximum(scores, 0.1),
    )
    mass, spill = inside.mean(axis=1) - rim.mean(axis=1), rim.std(axis=1) / contrast
    mass = mass * np.sign(mass @ sizes)

    def unlike(
        score_of: np.ndarray, mass_of: np.ndarray, contrast_of: np.ndarray, spill_of: np.ndarray
    ) -> np.ndarray:
        # The CTF weakens broad shapes, so a compact view may look heavier by as much as it is stronger.
        allowed = np.clip(mass, mass_of, np.maximum(mass_of, mass_of * np.sqrt(scores / score_of)))
        heavier = (mass - allowed) / np.maximum(abs(mass_of), contrast_of)
        return np.hypot(heavier, 0.7 * np.maximum(spill - spill_of, 0)) / _UNLIKE

    apart = (
        unlike(scores[:, None], mass[:, None], contrast[:, None], spill[:, None]) ** 2
        + np.log2(scores / scores[:, None]) ** 2
    )
    support = np.exp(-apart) * sizes * np.clip(1 - _NOISE_SCORE / scores, 0.05, 1)
    weights = support[(support.sum(axis=1) * (sizes > 0)).argmax()]
    usual = [
        np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
        for values in (scores, mass, contrast, spill)
    ]
    real = np.minimum((diameter_px / resolution_px / _LEAST_CYCLES) ** 2, 1)
    return (
        (real * np.minimum(scores / usual[0], 1) / (1 + unlike(*usual) ** 4) * (sizes > 0))
        .astype(float)
        .round(3)
    )


def member_fits(scores: np.ndarray, expected: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each particle's score over what its CTF allows, as a share of its class's median.

    A score far above noise is never a poor fit: it marks a particle whose view has no class of its own.
    """
    fits = np.maximum(scores, 1e-3) / np.maximum(expected, 1e-3)
    fits = fits / class_medians(fits, labels, labels.max() + 1)[labels]
    return np.maximum(fits, np.minimum(scores / _SURE_SCORE, 1))


def worth_keeping(quality: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """Which particles to keep, from each one's fit and its class's quality.

    They are the members of good classes, less those that fit poorly. Where many picks fell into bad classes,
    more junk hides in the good ones, so the bar is higher.
    """
    good = quality >= GOOD
    return good & (quality * fits >= np.interp(1 - good.mean(), (0, 0.1), (0.4, 0.55)))


def clear_junk(quality: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """Which particles are bad enough to serve as counter-examples. Arguments as for ``worth_keeping``."""
    return (quality < GOOD) & (quality * fits < 0.35)


def class_medians(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The median of each class's values; zero for an empty class."""
    groups = np.split(values[np.argsort(labels)], np.cumsum(np.bincount(labels, minlength=count))[:-1])
    return np.array([np.median(group) if len(group) else 0.0 for group in groups])
