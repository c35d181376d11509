"""``sort``: give every object a class, and say how far to trust that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.core.spelling import alike_but_for_case
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import DRAWN_FROM, Labels, Table
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.sorting.audit import Assessment, assess
from picksort.sorting.collection import Collection, Trained, collect
from picksort.sorting.features import Features
from picksort.sorting.labels import Labelling
from picksort.sorting.metadata import column
from picksort.sorting.methods.audit import likely_chances
from picksort.sorting.methods.features import blocks_of
from picksort.sorting.methods.sampling import UNLABELLED
from picksort.sorting.model import SorterModel, read_sorter, write_sorter
from picksort.sorting.objects import Objects, open_objects, with_labels
from picksort.sorting.statistics import count_classes, write_counts
from picksort.sorting.targets import TABLES, check_targets

_FAR = 2.0


@dataclass(frozen=True)
class Sorted(Drawn):
    """What ``sort`` gives."""

    classes: pd.DataFrame
    """Each object's reference, ``label``, ``confidence``, ``p_CLASS`` for each class, and the label ``given``."""
    counts: pd.DataFrame
    """For each class in each set of objects: ``by``, ``value``, ``label``, ``count``, ``total``, ``share``."""
    assessment: Assessment | None
    """The ``accuracy`` and the ``confusion`` matrix, or None where the labels are too few."""
    model: SorterModel
    search: dict[str, Any] | None
    """For the method ``carta``: the features chosen, the fitness history, and the cross-validated choice."""
    notes: list[str]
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
        return figures | ({"search": self.search} if self.search else {})


def sort(
    images: Images,
    labels: Labels | None = None,
    *,
    model: PathLike | SorterModel | None = None,
    method: str = "kernel",
    metadata: Table | None = None,
    group: str | None = None,
    by: Sequence[str] | None = None,
    out: PathLike | None = None,
    counts: PathLike | None = None,
    save_model: PathLike | None = None,
    pictures: PathLike | None = None,
    overwrite: bool = False,
    features: Features | None = None,
    picks: Picks | None = None,
    box: Size | None = None,
    window: Size | None = None,
    stride: Size | None = None,
    pixel_size: float | None = None,
    weights: PathLike | None = None,
    cache: bool = True,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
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
        ``kernel``, or ``carta`` for the paper's genetic search and SVM, by default on ``kbi``.
    metadata
        A table with ``image`` and columns such as the well or the condition.
    group
        The column, of the metadata or the labels, whose values stay on one side of every split.
    by
        The metadata columns to count by.
    out, counts, save_model
        Where to write the classes, the counts and the model.
    pictures
        A folder for the confusion matrix, and for the fields with their objects' classes drawn on them.
    features, picks, box, window, stride, pixel_size, weights, cache, device
        As for ``features``.

    Returns
    -------
    Sorted

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> images, truth = picksort.simulate_cells(20, size=32, shares=(0.5, 0, 0.5, 0, 0))
    >>> labels = pd.DataFrame({"image": range(8), "label": truth[:8]})
    >>> result = picksort.sort(list(images), labels, features="basics")
    >>> result.classes["label"].tolist() == list(truth)
    True
    """
    if labels is None and model is None:
        raise PicksortError(
            "Give `labels` to learn from, or a saved `model`. `picksort suggest` starts the labels."
        )
    with Outputs(overwrite) as outputs:
        check_targets(outputs, TABLES, out, counts)
        outputs.check(save_model, None if pictures is None else Path(pictures, "examples.png"))
        saved = model if model is None or isinstance(model, SorterModel) else read_sorter(Path(model))
        recipe = saved.recipe if saved else None
        objects = open_objects(images, picks, box, window, stride, pixel_size, recipe.box if recipe else None)
        objects = with_labels(objects, labels, metadata, group, saved.classes if saved else ())
        for name in by or ():
            column(objects.attributes, name)
        if saved is None:
            objects.labelling.need_two_classes()
        elif len(objects.labelling.learnt):
            raise PicksortError("Give `labels` or `model`, not both. Only audit rows go with a saved model.")
        collection = collect(objects, method, features, weights, cache, device, seed, progress, recipe)
        labelling = collection.objects.labelling
        if saved is None and len(labelling.learnt) < 2:
            raise PicksortError(f"Too few labelled images could be used. {some_of(collection.skipped)}.")
        trained = (
            collection.apply(saved, progress) if saved else collection.train(labelling, method, progress)
        )
        result = summarise(collection, labelling, trained, by, progress)
        if out is not None:
            write_table(result.classes, outputs.stage(out))
        if counts is not None:
            write_counts(result.counts, outputs.stage(counts))
        if save_model is not None:
            write_sorter(trained.model, outputs.stage(save_model))
        if pictures is not None:
            _draw(collection, result, Path(pictures), outputs, progress)
    return result


def summarise(
    collection: Collection,
    labelling: Labelling,
    trained: Trained,
    by: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Sorted:
    """The classes, counts, accuracy and notes of objects that a model has classified."""
    if other_objects := _audit_of_other_objects(collection.objects):
        labelling = labelling.without_audit()
    assessment, search = assess(collection, labelling, trained, progress), None
    if found := trained.carta:
        search = {
            "features": collection.names_of(collection.chosen(found.search)),
            "fitness": found.search.history,
            "accuracy_chosen": found.accuracy_chosen,
            "accuracy_all": found.accuracy_all,
            "used": "chosen" if found.uses_chosen else "all",
        }
    notes = [*other_objects, *doubts(collection, labelling, trained.model, assessment), *collection.notes]
    classes = _classes_table(collection.objects, labelling, trained)
    counts = count_classes(collection, labelling, trained.predicted, by)
    return Sorted(classes, counts, assessment, trained.model, search, notes, collection.skipped)


def _audit_of_other_objects(objects: Objects) -> list[str]:
    """A note, if the audit's rows say that they were drawn among another number of objects."""
    stated = pd.to_numeric(objects.attributes.get(DRAWN_FROM, pd.Series()), errors="coerce").dropna()
    if (others := stated[stated != objects.listed]).empty:
        return []
    return [
        f"The audit is not used, because it was drawn among {others.iloc[0]:,.0f} objects and there are "
        f"{objects.listed:,}. For intervals, draw a new one from these."
    ]


def _classes_table(objects: Objects, labelling: Labelling, trained: Trained) -> pd.DataFrame:
    """The class of each listed object. A training label stands as given; an audit object shows its prediction."""
    listed, names = objects.listed, np.array([*labelling.names, ""], object)
    probabilities = np.zeros((listed, len(labelling.names)))
    probabilities[:, : len(trained.model.classes)] = trained.probabilities[:listed]
    known = np.flatnonzero(labelling.classes[:listed] != UNLABELLED)
    probabilities[known] = np.eye(len(labelling.names))[labelling.classes[known]]
    rounded = pd.DataFrame(probabilities.round(7), columns=[f"p_{name}" for name in labelling.names])
    table = objects.table().assign(label=names[probabilities.argmax(axis=1)], confidence=rounded.max(axis=1))
    return pd.concat([table, rounded], axis=1).assign(given=names[labelling.given[:listed]])


def doubts(
    collection: Collection, labelling: Labelling, model: SorterModel, assessment: Assessment | None
) -> Iterator[str]:
    """What the labels, the audit and the images give reason to doubt about a sorting."""
    if empty := [name for number, name in enumerate(labelling.names) if number not in model.learnt]:
        yield f"Nothing can be sorted into a class with no training label: {some_of(map(repr, empty), 10)}."
    if alike := alike_but_for_case(labelling.names):
        yield f"These classes differ only in letter case, and are kept apart: {some_of(map(repr, alike), 10)}."
    if blank := int(labelling.unanswered.sum()):
        yield f"{blank} audit rows have no label. If those are the hard ones, the figures are too good."
    drawn = labelling.audit[: collection.objects.listed][labelling.classes[: collection.objects.listed] < 0]
    if drawn.any() and (missed := int((likely_chances(drawn) == 0).sum())):
        yield (
            f"The audit passes over a stretch of {missed:,} objects, as a random sample of them all would not. "
            "Its accuracy and corrected counts do not hold for those. Draw it from all the objects."
        )
    if unsure := int(labelling.unsure.sum()):
        yield (
            f"{unsure:,} of the {labelling.audit.sum():,} audit objects could not be judged. "
            "The intervals are wider for that, and hold whatever their classes are."
        )
    if assessment is None and (labelling.truth != UNLABELLED).any():
        yield "No accuracy is given, because all the training labels are in the audit sample's one group."
    if not len(labelling.learnt) and (block := _strange_block(collection, model)):
        yield (
            f"These images are unlike those that the model learnt from (most in: {block}), so its classes "
            "may be wrong. Check the exposure and the magnification, or train on labels from these images."
        )


def _strange_block(collection: Collection, model: SorterModel) -> str | None:
    """A block of features in which most new objects lie far outside those that a saved model learnt from."""
    shifts = pd.Series(np.median(model.scaling(collection.sample()), axis=0) ** 2)
    by_block = shifts.groupby([block for block, _ in blocks_of(collection.store.columns)]).mean() ** 0.5
    return by_block.idxmax() if by_block.max() >= _FAR else None


def _draw(collection: Collection, result: Sorted, folder: Path, outputs: Outputs, progress: Progress) -> None:
    from picksort.plotting.style import save_figure
    from picksort.sorting.pictures import draw_fields, members_figure
    from picksort.sorting.plots.classes import confusion_figure

    objects = collection.objects
    if found := result.assessment:
        save_figure(confusion_figure(found.confusion, found.source), outputs.stage(folder / "confusion.png"))
    labels = result.classes["label"].astype(pd.CategoricalDtype(objects.labelling.names))
    save_figure(members_figure(objects, labels, collection.seed), outputs.stage(folder / "examples.png"))
    if objects.fields:
        draw_fields(objects, result.classes, folder / "fields", outputs, progress)
