"""The paper's classifier: an SVM on the features that the search chose, or on all, whichever validates better."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from picksort.core.progress import Progress, silent
from picksort.sorting.methods.calibration import calibrate, softmax
from picksort.sorting.methods.sampling import UNLABELLED, assign_folds, evenly, some
from picksort.sorting.methods.search import SEARCH_SAMPLE, FeatureSearch, SearchSettings, search_sample

_MOST_LABELS = 4000
_PENALTY = 10.0
_USUAL_GAIN = 2.0


@dataclass(frozen=True)
class Svm:
    """A one-against-one RBF support-vector machine on some columns of scaled features."""

    columns: np.ndarray
    vectors: np.ndarray
    """``(m, len(columns))`` support vectors."""
    coefficients: np.ndarray
    """``(m + 1, classes, classes)``: the decision for one class against another; the last row is the offset."""
    gain: float = _USUAL_GAIN

    def scores(self, features: np.ndarray) -> np.ndarray:
        """``(n, classes)``: each class's narrowest margin against any other."""
        likeness = _likeness(features[:, self.columns], self.vectors)
        margins = np.tensordot(likeness, self.coefficients[:-1], 1) + self.coefficients[-1]
        return margins.min(axis=2)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """``(n, classes)`` calibrated probabilities."""
        return softmax(self.gain * self.scores(features))


def _likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squared = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1) - 2 * first @ second.T
    return np.exp(np.maximum(squared, 0) * (-0.5 / first.shape[1]))


def fit_svm(features: np.ndarray, classes: np.ndarray, columns: np.ndarray, count: int) -> Svm:
    """Train libsvm on labelled rows. Of the ``count`` classes, one with no row loses to every other."""
    from sklearn.svm import SVC

    present, values = np.unique(classes), features[:, columns]
    coefficients = np.zeros((len(values) + 1, count, count), np.float32)
    coefficients[-1] = 100
    coefficients[-1, np.setdiff1d(np.arange(count), present)] = -100
    if len(present) > 1:
        machine = SVC(C=_PENALTY, kernel="precomputed", class_weight="balanced")
        machine.fit(_likeness(values, values), classes)
        sign = -1 if len(present) == 2 else 1  # scikit-learn turns a two-class decision round.
        for pair, (first, second) in enumerate(zip(*np.triu_indices(len(present), 1), strict=True)):
            decision = np.zeros(len(values) + 1)
            for own, row in ((first, second - 1), (second, first)):
                mine = classes[machine.support_] == present[own]
                decision[machine.support_[mine]] = machine.dual_coef_[row, mine]
            decision[-1] = machine.intercept_[pair]
            coefficients[:, present[first], present[second]] = sign * decision
            coefficients[:, present[second], present[first]] = -sign * decision
    support = coefficients[:-1].any(axis=(1, 2))
    return Svm(columns, values[support], coefficients[np.append(support, True)])


@dataclass(frozen=True)
class CartaFit:
    """What the paper's procedure found."""

    svm: Svm
    search: FeatureSearch
    """The search on all the labels; ``search.best`` indexes the searchable columns."""
    uses_chosen: bool
    accuracy_chosen: float | None
    """Cross-validated, with the search repeated inside every fold. None where the labels allow no folds."""
    accuracy_all: float | None
    held_out: np.ndarray
    """``(n,)``: each validated object's class, by a model and a choice made without its fold; else -1."""


def fit_carta(
    read: Callable[[np.ndarray], np.ndarray],
    classes: np.ndarray,
    searchable: np.ndarray,
    groups: np.ndarray | None = None,
    settings: SearchSettings | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> CartaFit:
    """Search, compare by cross-validation, and train. ``read`` gives the scaled features of objects by index."""
    rng, count = np.random.default_rng(seed), classes.max() + 1
    others = some(np.flatnonzero(classes == UNLABELLED), SEARCH_SAMPLE, rng)
    used = np.sort(np.concatenate([evenly(classes, _MOST_LABELS, rng), others]))
    features, known = read(used), classes[used]
    folds = assign_folds(known, None if groups is None else groups[used], seed)
    splits = [fold for fold in np.unique(folds[folds >= 0]) if ((folds >= 0) & (folds != fold)).any()]

    def train(rows: np.ndarray, number: int) -> tuple[FeatureSearch, list[Svm]]:
        sample = rows[search_sample(known[rows], seed)]
        search = FeatureSearch(features[np.ix_(sample, searchable)], known[sample], settings, seed)
        search.run(
            lambda stage, done, total: progress(stage, number * total + done, (len(splits) + 1) * total)
        )
        rows, options = rows[known[rows] >= 0], (searchable[search.best], np.arange(features.shape[1]))
        return search, [fit_svm(features[rows], known[rows], columns, count) for columns in options]

    scores = np.zeros((2, len(used), count))
    for number, fold in enumerate(splits):
        machines = train(np.flatnonzero(folds != fold), number)[1]
        scores[:, folds == fold] = [machine.scores(features[folds == fold]) for machine in machines]
    search, machines = train(np.arange(len(used)), len(splits))
    tested, right = np.isin(folds, splits), scores.argmax(axis=2) == known
    held_out = np.full(len(classes), UNLABELLED)
    for fold in splits:
        held_out[used[folds == fold]] = scores[
            _better(right[:, tested & (folds != fold)]), folds == fold
        ].argmax(1)
    choice = _better(right[:, tested])
    learnable = tested & (scores[choice, np.arange(len(used)), known] > -50)
    svm = replace(machines[choice], gain=calibrate(scores[choice, learnable], known[learnable], _USUAL_GAIN))
    chosen, whole = right[:, tested].mean(axis=1).tolist() if splits else (None, None)
    return CartaFit(svm, search, choice == 0, chosen, whole, held_out)


def _better(right: np.ndarray) -> int:
    """0 if the chosen features were right more often than all the features, else 1."""
    return int(right[0].sum() <= right[1].sum())
