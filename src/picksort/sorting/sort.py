"""``sort``: give every object a class, and say how far to trust that."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.progress import silent
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import Labels
from picksort.io.outputs import Outputs
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.sorting.attributes import column
from picksort.sorting.audit import Assessment, assess
from picksort.sorting.collection import Collection, Trained
from picksort.sorting.counts import count_classes, write_counts
from picksort.sorting.drawing import draw_sorting
from picksort.sorting.labels import Labelling
from picksort.sorting.methods.embedding import Embedding
from picksort.sorting.methods.features import blocks_of
from picksort.sorting.methods.sampling import UNLABELLED
from picksort.sorting.model import SorterModel, read_sorter, write_sorter
from picksort.sorting.opening import Options, list_objects, measure_objects
from picksort.sorting.targets import check_tables

_FAR = 2.0


@dataclass(frozen=True)
class Sorted(Drawn):
    """What ``sort`` gives."""

    classes: pd.DataFrame
    """Each object's reference, ``label``, ``confidence``, ``p_CLASS`` for each class, and the label ``given``."""
    counts: pd.DataFrame
    assessment: Assessment | None
    model: SorterModel
    search: dict[str, Any] | None
    """For the method ``carta``: the features chosen, the fitness history, and the cross-validated choice."""
    notes: list[str]
    """Things that the user should know, as sentences."""
    skipped: list[Skipped]

    def views(self) -> list[Any]:
        """What a notebook shows: the confusion matrix and the counts."""
        from picksort.sorting.plots.classes import confusion_figure

        found = self.assessment
        return [confusion_figure(found.confusion, found.source), self.counts] if found else [self.counts]

    def figures(self) -> dict[str, Any]:
        """The figures, for JSON."""
        overall = self.counts[self.counts["by"] == "all"].iloc[: len(self.model.classes)].set_index("label")
        figures = {
            "objects": len(self.classes),
            "method": self.model.method,
            "counts": overall["count"].to_dict(),
        }
        if "corrected" in overall and overall["corrected"].notna().all():
            limits = overall.filter(like="corrected").set_axis(["count", "low", "high"], axis=1)
            figures["corrected_counts"] = limits.to_dict("index")
        if self.assessment:
            figures[self.assessment.source.replace("-", "_")] = self.assessment.figures()
        return figures | ({"search": self.search} if self.search else {}) | {"notes": self.notes}


def sort(
    images: Images,
    labels: Labels | None = None,
    *,
    model: PathLike | SorterModel | None = None,
    method: str = "kernel",
    by: Sequence[str] | None = None,
    out: PathLike | None = None,
    counts: PathLike | None = None,
    save_model: PathLike | None = None,
    pictures: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Sorted:
    """Sort images, picked objects or windows into classes.

    Parameters
    ----------
    labels
        Tables of ``image`` and ``label``, or folders with a sub-folder a class. Rows whose ``role`` is ``audit``
        are never trained on; they give the accuracy and correct the counts.
    model
        A saved model to apply. Labels given with it must all be audit rows.
    method
        ``kernel``, or ``carta`` for the paper's genetic search and SVM.
    by
        The metadata columns to count by.
    out, counts, save_model
        Where to write the classes, the counts and the model.
    pictures
        A folder for the confusion matrix, and for the fields with their objects' classes drawn on them.
    **options
        See ``Options``.
    """
    if labels is None and model is None:
        raise PicksortError(
            "Give --labels to learn from, or a saved --model. `picksort suggest` starts the labels."
        )
    progress = options.get("progress", silent)
    with Outputs(overwrite) as outputs:
        check_tables(outputs, out, counts)
        outputs.check(save_model, None if pictures is None else Path(pictures, "examples.png"))
        saved = model if model is None or isinstance(model, SorterModel) else read_sorter(Path(model))
        listing = list_objects(images, labels, saved, options)
        for name in by or ():
            column(listing.attributes, name)
        if saved is None:
            listing.labelling.need_two_classes()
        elif len(listing.labelling.learnt):
            raise PicksortError("Give --labels or --model, not both. Only audit rows go with a saved model.")
        collection = measure_objects(listing, method, saved, options)
        labelling = collection.labelling
        if collection.skipped and saved is None and len(labelling.learnt) < 2:
            raise PicksortError(f"Too few labelled images could be used. {some_of(collection.skipped)}.")
        trained = (
            collection.apply(saved, progress) if saved else collection.train(labelling, method, progress)
        )
        result = _result(collection, trained, assess(collection, labelling, trained, progress), by, saved)
        if out is not None:
            write_table(result.classes, outputs.stage(out))
        if counts is not None:
            write_counts(result.counts, outputs.stage(counts))
        if save_model is not None:
            write_sorter(trained.model, outputs.stage(save_model))
        if pictures is not None:
            draw_sorting(collection, result.classes, result.assessment, Path(pictures), outputs, progress)
    return result


def classes_table(collection: Collection, labelling: Labelling, trained: Trained) -> pd.DataFrame:
    """The class of each listed object. A training label stands as given; an audit object shows its prediction."""
    listed, names = collection.listed, np.array([*labelling.names, ""], object)
    probabilities = np.zeros((listed, len(labelling.names)))
    probabilities[:, : len(trained.model.classes)] = trained.probabilities[:listed]
    known = np.flatnonzero(labelling.classes[:listed] != UNLABELLED)
    probabilities[known] = np.eye(len(labelling.names))[labelling.classes[known]]
    rounded = pd.DataFrame(probabilities.round(7), columns=[f"p_{name}" for name in labelling.names])
    table = collection.table().assign(
        label=names[probabilities.argmax(axis=1)], confidence=rounded.max(axis=1)
    )
    return pd.concat([table, rounded], axis=1).assign(given=names[labelling.given[:listed]])


def _result(
    collection: Collection,
    trained: Trained,
    assessment: Assessment | None,
    by: Sequence[str] | None,
    saved: SorterModel | None,
) -> Sorted:
    labelling, search = collection.labelling, None
    if found := trained.carta:
        search = {
            "features": [collection.store.columns[index] for index in collection.chosen(found.search)],
            "fitness": found.search.history,
            "accuracy_chosen": found.accuracy_chosen,
            "accuracy_all": found.accuracy_all,
            "used": "chosen" if found.uses_chosen else "all",
        }
    notes = _notes(labelling, trained.model) + (_strangeness(collection, saved) if saved else [])
    if assessment is None and (labelling.truth != UNLABELLED).any():
        notes.append(
            "No accuracy is given, because all the training labels are in the audit sample's one group."
        )
    table = classes_table(collection, labelling, trained)
    counts = count_classes(collection, labelling, trained.predicted, by)
    return Sorted(table, counts, assessment, trained.model, search, notes, collection.skipped)


def _notes(labelling: Labelling, model: SorterModel) -> list[str]:
    notes = []
    if empty := [name for number, name in enumerate(labelling.names) if number not in model.learnt]:
        notes.append(
            f"Nothing can be sorted into a class with no training label: {some_of(map(repr, empty), 10)}."
        )
    folded = [name.casefold() for name in labelling.names]
    if alike := [name for name in labelling.names if folded.count(name.casefold()) > 1]:
        notes.append(
            f"These classes differ only in letter case, and are kept apart: {some_of(map(repr, alike), 10)}."
        )
    if blank := int((labelling.audit & (labelling.truth == UNLABELLED)).sum()):
        notes.append(
            f"{blank} audit rows have no label. If those are the hard ones, the figures are too good."
        )
    return notes


def _strangeness(collection: Collection, model: SorterModel) -> list[str]:
    """Warn where most new objects lie far outside the training ones in a whole block of features."""
    scaling = model.prepare.scaling if isinstance(model.prepare, Embedding) else model.prepare
    shifts = pd.Series(np.median(scaling(collection.sample()), axis=0) ** 2)
    by_block = shifts.groupby([block for block, _ in blocks_of(collection.store.columns)]).mean() ** 0.5
    if by_block.max() < _FAR:
        return []
    return [
        f"These images are unlike those that the model learnt from (most in: {by_block.idxmax()}), so its classes "
        "may be wrong. Check the bit depth, exposure and magnification, or train on labels from these images."
    ]
