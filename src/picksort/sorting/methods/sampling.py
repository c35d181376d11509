"""Seeded choices of objects: plain samples, samples even across classes, and folds."""

from collections.abc import Iterator

import numpy as np

UNLABELLED = -1
"""The class number of an object that has no label."""


def some(indices: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``most`` of the indices, at random, in their order."""
    return indices if len(indices) <= most else np.sort(rng.choice(indices, most, replace=False))


def evenly(classes: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Indices of at most ``most`` labelled objects, taken from each class in turn."""
    labelled = rng.permutation(np.flatnonzero(classes != UNLABELLED))
    by_class = labelled[np.argsort(classes[labelled], kind="stable")]
    turn = np.arange(len(by_class)) - np.searchsorted(classes[by_class], classes[by_class])
    return np.sort(by_class[np.argsort(turn, kind="stable")[:most]])


def assign_folds(classes: np.ndarray, groups: np.ndarray | None, seed: int, count: int = 5) -> np.ndarray:
    """Each object's fold, or -1 if unlabelled. A group stays whole, and classes are spread evenly."""
    labelled = np.flatnonzero(classes != UNLABELLED)
    units = np.unique(labelled if groups is None else groups[labelled], return_inverse=True)[1]
    sizes = np.zeros((units.max() + 1, classes.max() + 1))
    np.add.at(sizes, (units, classes[labelled]), 1)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)
    filled, fold_of_unit = np.zeros((count, shares.shape[1])), np.empty(len(sizes), int)
    for unit in order:
        fold = fold_of_unit[unit] = (filled @ (shares[unit] + 1e-9)).argmin()
        filled[fold] += shares[unit]
    folds = np.full(len(classes), -1)
    folds[labelled] = fold_of_unit[units]
    return folds


def batches(count: int, size: int = 2048) -> Iterator[slice]:
    """Consecutive slices that cover ``count`` rows."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
