"""The sorter as a scikit-learn estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from picksort.sorting.methods.carta import fit_carta
from picksort.sorting.methods.classifier import fit_classifier
from picksort.sorting.methods.embedding import SAMPLE, Embedding
from picksort.sorting.methods.features import interpretable
from picksort.sorting.methods.sampling import UNLABELLED, batches, some
from picksort.sorting.methods.search import SearchSettings


class Sorter(ClassifierMixin, BaseEstimator):
    """The classifier of ``picksort sort``, on a table of features.

    Give it a DataFrame from ``picksort.features``, whose column names tell it the feature sets, or any numbers.

    Parameters
    ----------
    method
        ``"kernel"``, or ``"carta"`` for the paper's genetic search and SVM.
    search
        The settings of that search.
    random_state
        The seed. None is 0.

    Examples
    --------
    >>> import picksort
    >>> sorter = picksort.Sorter().fit([[0.0], [0.1], [1.0], [1.1]], ["dim", "dim", "bright", "bright"])
    >>> sorter.predict([[0.9]]).tolist()
    ['bright']
    """

    def __init__(
        self, method: str = "kernel", search: SearchSettings | None = None, random_state: int | None = 0
    ) -> None:
        self.method, self.search, self.random_state = method, search, random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, unlabelled: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> "Sorter":
        """Learn from features ``X`` with labels ``y``, and from the features of any ``unlabelled`` objects.

        ``groups``, one for each row of ``X``, are kept whole in every internal split.
        """
        if self.method not in ("kernel", "carta"):
            raise ValueError(f"method must be 'kernel' or 'carta', not {self.method!r}.")
        features, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Sorting needs labels of at least two classes, but there is one class only.")
        if unlabelled is not None:
            features = np.concatenate([features, self._checked(unlabelled)])
        padding, seed = (0, len(features) - len(classes)), self.random_state or 0
        classes = np.pad(classes, padding, constant_values=UNLABELLED)
        units = None if groups is None else np.pad(np.unique(groups, return_inverse=True)[1], padding)
        columns = list(getattr(self, "feature_names_in_", [""] * self.n_features_in_))
        sample = some(np.arange(len(features)), SAMPLE, np.random.default_rng(seed))
        embedding = Embedding.fit(features[sample], columns, seed)
        self.prepare_: Any = embedding.scaling if self.method == "carta" else embedding
        if self.method == "carta":
            scaled = embedding.scaling(features)
            fit = fit_carta(scaled.__getitem__, classes, interpretable(columns), units, self.search, seed)
            self.classifier_: Any = fit.svm
        else:
            self.classifier_ = fit_classifier(
                embedding(features), embedding.block_of_output, classes, units, seed
            )
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Calibrated probabilities ``(n, classes)``, in the order of ``classes_``."""
        check_is_fitted(self)
        features = self._checked(X)
        parts = [
            self.classifier_.probabilities(self.prepare_(features[rows])) for rows in batches(len(features))
        ]
        return np.concatenate(parts)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _checked(self, X: ArrayLike) -> np.ndarray:
        return validate_data(self, X, dtype=np.float32, ensure_all_finite="allow-nan", reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
