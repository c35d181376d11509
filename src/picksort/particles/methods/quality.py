"""Telling good classes from junk, with no model of any specimen.

The views of one particle are about as strong as each other, hold the same mass, and end within the mask.
So the largest group of like classes is taken as the specimen, and each class is judged against it. None is good
unless one of the specimen's classes is proven to be more than noise.
"""

from typing import NamedTuple

import numpy as np

from picksort.particles.methods.groups import like_views

GOOD = 0.5
"""The quality from which a class is kept."""

_NOISE_SCORE = 7.0
"""About what pure noise scores, given the freedom to choose a class and a pose."""
_SURE_SCORE = 4 * _NOISE_SCORE
_LEAST_CYCLES = 3.5
"""The detail across the diameter on which the halves of a real class agree, at the least."""
_UNPROVEN_VOTE = 0.25
"""What a group of like classes counts for, if none is proven, in the choice of the specimen."""
_UNPROVEN_QUALITY = 0.8 * GOOD
"""The highest quality where the specimen is not proven."""
_SMOOTH = (0.5, 0.8)
"""The texture, against the specimen's, at which a class is worth nothing and at which it loses nothing."""
_UNLIKE = 0.42
"""The difference in mass and rim that halves a class's quality."""
_SOLID = 0.7
"""A particle's solidity, against the specimen's, at the least. An edge is as dark as it is bright."""
_LUMP_TEXTURE = 3.5
"""The texture, with lengths in diameters, below which a class is a smooth lump and no other particle."""
_LEAST_GROUP = 0.1
"""The share of the particles from which classes of another size or shape are a group."""


class _Looks(NamedTuple):
    """What is measured on each class."""

    score: np.ndarray
    mass: np.ndarray
    contrast: np.ndarray
    spill: np.ndarray
    """The contrast on the mask's rim, over that inside."""
    texture: np.ndarray
    """The slope of the density where it is high, over its height."""
    solidity: np.ndarray
    """The mass over that of the absolute density: 1 if nothing lies below the background."""

    def unlike(self, other: "_Looks") -> np.ndarray:
        """How far these are from another in mass and spill, in units that halve the quality."""
        # The CTF weakens broad shapes, so a compact view may look heavier by as much as it is stronger.
        allowed = np.clip(
            self.mass, other.mass, np.maximum(other.mass, other.mass * np.sqrt(self.score / other.score))
        )
        heavier = (self.mass - allowed) / np.maximum(abs(other.mass), other.contrast)
        return np.hypot(heavier, 0.7 * np.maximum(self.spill - other.spill, 0)) / _UNLIKE


def _inside_and_rim(box: int, diameter_px: float) -> tuple[np.ndarray, np.ndarray]:
    radius = np.hypot(*(np.mgrid[:box, :box] - box // 2)) / diameter_px
    return radius < 0.42, (radius >= 0.42) & (radius < 0.55)


def _densities(averages: np.ndarray, sizes: np.ndarray, diameter_px: float) -> np.ndarray:
    """The averages with the mask's rim at zero, bright, and of about unit height."""
    inside, rim = _inside_and_rim(averages.shape[-1], diameter_px)
    density = (averages - averages[:, rim].mean(axis=1)[:, None, None]) / max(abs(averages).max(), 1e-30)
    return density * np.sign(density[:, inside].mean(axis=1) @ sizes)  # Particles may be dark.


def _measure(density: np.ndarray, scores: np.ndarray, diameter_px: float) -> _Looks:
    from scipy.ndimage import gaussian_filter  # Slow to load, and `keep` has no use for it.

    (inside, rim), tiny = _inside_and_rim(density.shape[-1], diameter_px), 1e-6
    fine, coarse = (gaussian_filter(density, diameter_px / parts, axes=(1, 2)) for parts in (50, 14))
    body, slope = np.maximum(coarse[:, inside], 0) ** 2, np.hypot(*np.gradient(fine, axis=(1, 2)))[:, inside]
    texture = (slope * body).sum(axis=1) / ((abs(density[:, inside]) * body).sum(axis=1) + tiny**3) + tiny
    contrast = density[:, inside].std(axis=1) + tiny
    mass, spill = density[:, inside].mean(axis=1), density[:, rim].std(axis=1) / contrast
    solidity = mass / (abs(density[:, inside]).mean(axis=1) + tiny)
    return _Looks(np.maximum(scores, 0.1), mass, contrast, spill, texture, solidity)


def _specimen(looks: _Looks, sizes: np.ndarray, proven: np.ndarray) -> _Looks:
    """The median looks of the largest group of like classes, in which noise hardly counts."""
    each = _Looks(*(values[:, None] for values in looks))
    apart = looks.unlike(each) ** 2 + np.log2(looks.score / each.score) ** 2
    support = np.exp(-apart) * sizes * np.clip(1 - _NOISE_SCORE / looks.score, 0.05, 1)
    votes = support.sum(axis=1) * np.where(((apart < 1) & proven).any(axis=1), 1, _UNPROVEN_VOTE)
    weights = support[(votes * (sizes > 0)).argmax()]
    return _Looks(*(np.quantile(values, 0.5, weights=weights, method="inverted_cdf") for values in looks))


def judge_classes(
    averages: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    proven: np.ndarray,
    resolution_px: np.ndarray,
    diameter_px: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The quality, from 0 to 1, and the group of each of ``(classes, box, box)`` averages.

    ``scores`` are the members' medians, and ``proven`` says which classes are ``beyond_noise``.

    Faint classes, of empty ice or of picks with nothing in common, lose by their score. Lumps of ice lose by
    their mass or their smoothness; edges and aggregates by their mass and their rim. A class whose halves do not
    agree loses even if no other is better. The fainter views of a proven specimen need no proof of their own.

    Group 1 is the specimen. Further groups show a particle of another size or shape, and 0 shows none.
    """
    densities = _densities(averages, sizes, diameter_px)
    looks = _measure(densities, scores, diameter_px)
    usual = _specimen(looks, sizes, proven)
    strength = np.minimum(looks.score / usual.score, 1) * (sizes > 0)
    texture = np.interp(looks.texture / usual.texture, _SMOOTH, (0, 1))
    agreement = np.minimum(diameter_px / resolution_px / _LEAST_CYCLES, 1) ** 2
    quality = (strength * texture * agreement / (1 + looks.unlike(usual) ** 4)).round(3)
    good = quality >= GOOD
    if not (good & proven).any():
        return (_UNPROVEN_QUALITY * quality).round(3), np.zeros(len(sizes), int)

    # A clear class that is merely unlike the specimen may be a view of it after all, or another particle.
    clarity = agreement / (1 + looks._replace(mass=usual.mass).unlike(usual) ** 4)
    solid = looks.solidity > _SOLID * usual.solidity
    particles = good | (proven & solid & (looks.texture * diameter_px > _LUMP_TEXTURE) & (clarity >= GOOD))
    groups = np.zeros(len(sizes), int)
    groups[particles] = _numbered(
        like_views(densities[particles], diameter_px), sizes[particles], good[particles]
    )
    quality = np.where((groups == 1) & ~good, (strength * texture * clarity).round(3), quality)
    return quality, np.where(quality >= GOOD, np.maximum(groups, 1), groups * (groups > 1))


def _numbered(groups: np.ndarray, sizes: np.ndarray, good: np.ndarray) -> np.ndarray:
    """Groups numbered from 1 by their good particles, then by all. One too small to speak of gets 0."""
    members, kept = np.bincount(groups, sizes), np.bincount(groups, sizes * good)
    first, *others = np.lexsort((-members, -kept))
    large = [first, *(group for group in others if members[group] >= _LEAST_GROUP * sizes.sum())]
    numbers = np.zeros(len(members), int)
    numbers[large] = np.arange(1, len(large) + 1)
    return numbers[groups]


def member_fits(
    scores: np.ndarray, expected: np.ndarray, labels: np.ndarray, newcomers: int = 0
) -> np.ndarray:
    """Each particle's score over what its CTF allows, as a share of its class's median.

    A score far above noise is never a poor fit: it marks a particle whose view has no class of its own.
    The first ``newcomers`` do not count towards the medians.
    """
    fits = np.maximum(scores, 1e-3) / np.maximum(expected, 1e-3)
    usual = class_medians(fits[newcomers:], labels[newcomers:], labels.max() + 1)
    fits = fits / np.where(usual > 0, usual, np.inf)[labels]
    return np.maximum(fits, np.minimum(scores / _SURE_SCORE, 1))


def worth_keeping(quality: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """Which particles to keep, from each one's fit and its class's quality.

    They are the members of good classes, less those that fit poorly. Where many picks fell into bad classes,
    more junk hides in the good ones, so the bar is higher.
    """
    good = quality >= GOOD
    return good & (quality * fits >= np.interp(1 - good.mean(), (0, 0.1), (0.4, 0.55)))


def class_medians(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """The median of each class's values; zero for an empty class."""
    groups = np.split(values[np.argsort(labels)], np.cumsum(np.bincount(labels, minlength=count))[:-1])
    return np.array([np.median(group) if len(group) else 0.0 for group in groups])
