"""Accuracy and class counts from a random sample, with 95% intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

_Z = 1.959964
_HARDLY_EVER = 0.001


@dataclass(frozen=True)
class Estimate:
    """A share from 0 to 1, and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def accuracy(right: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """The share of true values, with Wilson's interval.

    With ``groups``, the sample counts for as many independent objects as its spread between groups implies, and
    Student's t stands in for the normal quantile.
    """
    share, count, quantile = float(right.mean()), float(len(right)), _Z
    if groups is not None and (units := len(np.unique(groups))) > 1:
        sums = np.bincount(np.unique(groups, return_inverse=True)[1], right - share)
        variance = np.square(sums).sum() * units / (units - 1) / count**2
        count = min(count, share * (1 - share) / variance) if variance > 0 else count
        quantile = float(special.stdtrit(units - 1, 0.975))
    pad = quantile**2 / count
    centre, half = (share + pad / 2) / (1 + pad), np.sqrt(pad * (share * (1 - share) + pad / 4)) / (1 + pad)
    return Estimate(share, float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1)))


def accuracy_with_unsure(right: np.ndarray, unsure: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """The accuracy on the objects that were judged. Its limits hold whatever the ``unsure`` ones really are."""
    worst, best = accuracy(right & ~unsure, groups), accuracy(right | unsure, groups)
    return Estimate(float(right[~unsure].mean()), worst.low, best.high)


def confusion(truth: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """``(count, count)`` numbers of objects; rows are the truth."""
    return np.bincount(truth * count + predicted, minlength=count * count).reshape(count, count)


def balanced_accuracy(matrix: np.ndarray) -> float:
    """The mean recall of the classes that occur in a confusion matrix."""
    sizes = matrix.sum(axis=1)
    return float((matrix.diagonal()[sizes > 0] / sizes[sizes > 0]).mean())


def corrected_counts(
    predicted: np.ndarray, matrix: np.ndarray, unsure: np.ndarray | None = None
) -> np.ndarray:
    """Estimates ``(3, classes)`` of the true counts among unchecked objects, with low and high limits.

    Parameters
    ----------
    predicted
        ``(classes,)``: the predicted counts among the objects that nobody has labelled.
    matrix
        The confusion matrix of a random sample from the same population.
    unsure
        ``(classes,)``: the predicted counts among the sample's objects that could not be judged. They are in
        neither ``predicted`` nor ``matrix``, and are in the result.

    Notes
    -----
    The estimate is the predicted share plus the sample's mean of truth minus prediction. The interval is Bonett
    and Price's (2012) for a paired difference, widened for the unchecked objects' own scatter. The estimate takes
    unsure objects as sorted; a class's low limit takes none of them to be of it, and its high limit all.
    """
    unsure = np.zeros_like(predicted) if unsure is None else unsure
    total, size = predicted.sum(), matrix.sum() + unsure.sum()
    of_unsure = np.array([unsure, np.zeros_like(unsure), np.full_like(unsure, unsure.sum())], float)
    if not total:
        return of_unsure
    missed, false = matrix.sum(axis=1) - matrix.diagonal(), matrix.sum(axis=0) - matrix.diagonal()
    estimate = np.maximum(predicted + total * (missed - false) / size, 0)
    estimate *= total / estimate.sum()
    low = predicted + total * _difference_limits(missed, false + unsure, size, total)[0]
    high = predicted + total * _difference_limits(missed + unsure.sum() - unsure, false, size, total)[1]
    return of_unsure + np.array([estimate, np.clip(low, 0, estimate), np.clip(high, estimate, total)])


def _difference_limits(missed: np.ndarray, false: np.ndarray, size: int, total: int) -> np.ndarray:
    """``(2, classes)``: the limits of the true share minus the predicted one, among ``total`` other objects."""
    up, down = (missed + 1) / (size + 2), (false + 1) / (size + 2)
    half = _Z * np.sqrt((up + down - (up - down) ** 2) * (1 / (size + 2) + 1 / total))
    return np.array([up - down - half, up - down + half])


def even_out(chances: np.ndarray, drawn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The indices to add to a sample so that every object has had the highest of the ``chances`` to be in it.

    ``chances`` and ``drawn`` are ``(n,)``. An object that came after the sample was drawn has had a chance of 0.
    """
    highest, added = chances.max(initial=0), [np.empty(0, int)]
    for chance in np.unique(chances[chances < highest]):
        others = np.flatnonzero((chances == chance) & ~drawn)
        wanted = len(others) * (highest - chance) / (1 - chance)
        # Rounding at random gives even a single object its exact chance.
        added.append(rng.permutation(others)[: int(wanted + rng.random())])
    return np.concatenate(added)


def likely_chances(drawn: np.ndarray) -> np.ndarray:
    """For a sample ``(n,)`` whose drawing was not recorded: each object's chance to have been in it.

    The chances are equal, except in stretches of undrawn objects that a random sample would hardly ever leave.
    Those came later, and had none.
    """
    covered, size = np.ones(len(drawn), bool), int(drawn.sum())
    edges = np.concatenate([[-1], np.flatnonzero(drawn), [len(drawn)]])
    gaps = np.diff(edges) - 1
    for gap in np.flatnonzero((size + 1) * (1 - gaps / len(drawn)) ** size < _HARDLY_EVER):
        covered[edges[gap] + 1 : edges[gap + 1]] = False
    return covered * (size / covered.sum())
