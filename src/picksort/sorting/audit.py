"""How good a sorting is: from the audit sample if there is one, else by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.progress import Progress, silent
from picksort.sorting.collection import Collection, Trained
from picksort.sorting.labels import Labelling
from picksort.sorting.methods.audit import Estimate, accuracy_with_unsure, balanced_accuracy, confusion
from picksort.sorting.methods.sampling import UNLABELLED, assign_folds


@dataclass(frozen=True)
class Assessment:
    """Predictions set against labels that the predicting model had not seen."""

    source: str
    """``audit`` or ``cross-validation``. Only the first is a fair estimate, so only its interval is reported."""
    accuracy: Estimate
    confusion: pd.DataFrame
    """Numbers of objects; rows are the truth."""
    unsure: int = 0
    """How many more audit objects could not be judged. The interval allows for any answer to those."""

    @property
    def count(self) -> int:
        """How many objects were compared."""
        return int(self.confusion.to_numpy().sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean over classes of the share found."""
        return balanced_accuracy(self.confusion.to_numpy())

    def figures(self) -> dict[str, Any]:
        """The same, for JSON."""
        interval = {"interval": [self.accuracy.low, self.accuracy.high]} if self.source == "audit" else {}
        return {
            "count": self.count,
            **({"unsure": self.unsure} if self.unsure else {}),
            "accuracy": self.accuracy.value,
            **interval,
            "balanced_accuracy": self.balanced_accuracy,
            "confusion": self.confusion.to_dict("index"),
        }


def assess(
    collection: Collection, labelling: Labelling, trained: Trained, progress: Progress = silent
) -> Assessment | None:
    """Assess a sorting, or give None where the labels are too few for that.

    With groups, each audit object is predicted by a model that saw no label from its group.
    """
    if (labelling.truth != UNLABELLED).any():
        source, truth, predicted = "audit", labelling.truth, trained.predicted
        if labelling.groups is not None:
            shared = np.isin(labelling.groups, labelling.groups[labelling.classes != UNLABELLED])
            folds = assign_folds(
                np.where(shared, labelling.given, UNLABELLED), labelling.groups, collection.seed
            )
            held_out = _held_out(collection, labelling, trained, folds, truth, progress)
            predicted = np.where(folds >= 0, held_out, predicted)
    elif trained.carta:
        source, truth, held_out = "cross-validation", labelling.classes, trained.carta.held_out
        predicted = np.where(held_out >= 0, labelling.learnt[held_out], UNLABELLED)
    else:
        source, truth = "cross-validation", labelling.classes
        if np.bincount(truth + 1)[1:].max(initial=0) < 2:
            return None
        folds = assign_folds(truth, labelling.groups, collection.seed)
        predicted = _held_out(collection, labelling, trained, folds, truth, progress)
    judged = (truth != UNLABELLED) & (predicted != UNLABELLED)
    if not judged.any():
        return None
    unsure = labelling.unsure & (source == "audit")
    names, rows = labelling.names, judged | unsure
    matrix = pd.DataFrame(confusion(truth[judged], predicted[judged], len(names)), names, names)
    groups = None if labelling.groups is None else labelling.groups[rows]
    share = accuracy_with_unsure((truth == predicted)[rows], unsure[rows], groups)
    return Assessment(source, share, matrix, int(unsure.sum()))


def _held_out(
    collection: Collection,
    labelling: Labelling,
    trained: Trained,
    folds: np.ndarray,
    truth: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """The class of each object that has a ``truth``, by a model trained from the start without its fold."""
    predicted = np.full(len(folds), UNLABELLED)
    needed = np.unique(folds[(truth != UNLABELLED) & (folds >= 0)])
    for done, fold in enumerate(needed):
        progress("Validating", done, len(needed))
        rest, rows = labelling.without(folds == fold), np.flatnonzero((folds == fold) & (truth != UNLABELLED))
        if len(rest.learnt) == 1:
            predicted[rows] = rest.learnt[0]
        elif len(rest.learnt):
            model = collection.fit(rest, trained.model.method, progress)[0]
            inputs = collection.scaled(rows) if trained.carta else collection.points[rows]
            predicted[rows] = rest.learnt[model.classifier.scores(inputs).argmax(axis=1)]
    return predicted
