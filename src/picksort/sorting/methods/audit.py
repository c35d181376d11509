"""Accuracy and class counts from a random sample, with 95% intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

_Z = 1.959964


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


def confusion(truth: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """``(count, count)`` numbers of objects; rows are the truth."""
    return np.bincount(truth * count + predicted, minlength=count * count).reshape(count, count)


def balanced_accuracy(matrix: np.ndarray) -> float:
    """The mean recall of the classes that occur in a confusion matrix."""
    sizes = matrix.sum(axis=1)
    return float((matrix.diagonal()[sizes > 0] / sizes[sizes > 0]).mean())


def corrected_counts(predicted: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Estimates ``(3, classes)`` of the true counts among unchecked objects, with low and high limits.

    Parameters
    ----------
    predicted
        ``(classes,)``: the predicted counts among the objects that nobody has labelled.
    matrix
        The confusion matrix of a random sample from the same population.

    Notes
    -----
    The estimate is the predicted share plus the sample's mean of truth minus prediction. The interval is Bonett
    and Price's (2012) for a paired difference, widened for the unchecked objects' own scatter.
    """
    total, size = predicted.sum(), matrix.sum()
    if not total:
        return np.zeros((3, len(predicted)))
    missed, false = matrix.sum(axis=1) - matrix.diagonal(), matrix.sum(axis=0) - matrix.diagonal()
    estimate = np.maximum(predicted + total * (missed - false) / size, 0)
    estimate *= total / estimate.sum()
    up, down = (missed + 1) / (size + 2), (false + 1) / (size + 2)
    centre = predicted + total * (up - down)
    half = _Z * total * np.sqrt((up + down - (up - down) ** 2) * (1 / (size + 2) + 1 / total))
    return np.array([estimate, np.clip(centre - half, 0, estimate), np.clip(centre + half, estimate, total)])
