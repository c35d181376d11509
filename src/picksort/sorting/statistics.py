"""Class counts: over all objects, in each image and in each condition, corrected by the audit sample."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.io.labels import DRAWN_FROM
from picksort.io.tables import relative_names, write_table
from picksort.sorting.collection import Collection
from picksort.sorting.labels import Labelling
from picksort.sorting.metadata import column
from picksort.sorting.methods.audit import confusion, corrected_counts
from picksort.sorting.methods.sampling import UNLABELLED

_CORRECTED = ["corrected", "corrected_low", "corrected_high"]
_MOST_CONDITIONS = 1536


def count_classes(
    collection: Collection, labelling: Labelling, predicted: np.ndarray, by: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row for each class in each set of objects: ``by``, ``value``, ``label``, ``count``, ``total``, ``share``.

    The sets are all the objects (``by`` is ``all``), those of each image when objects are cut from images, and
    those with each value of the ``by`` columns; by default, of every column whose values repeat. With an audit,
    ``corrected`` and its 95% limits follow, for each set that has audit objects of its own.
    """
    names, audited = labelling.names, bool((labelling.truth != UNLABELLED).any())
    sets, figures = [], []
    for name, value, rows in _sets(collection, by):
        sets.append((name, value, len(rows)))
        figures.append(_count(labelling, rows, predicted[rows]))
    table = pd.DataFrame(sets, columns=["by", "value", "total"]).loc[np.repeat(range(len(sets)), len(names))]
    table = table.reset_index(drop=True)
    counts, *corrected = np.concatenate(figures, axis=1)
    table.insert(2, "label", names * len(sets))
    table.insert(3, "count", counts.astype(int))
    table["share"] = (table["count"] / table["total"]).round(5)
    return table.assign(**dict(zip(_CORRECTED, np.round(corrected, 1), strict=True))) if audited else table


def _count(labelling: Labelling, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """``(4, classes)``: the counts as sorted, then the corrected ones and their limits."""
    size, classes, truth = len(labelling.names), labelling.classes[rows], labelling.truth[rows]
    figures = np.full((4, size), np.nan)
    figures[0] = np.bincount(np.where(classes != UNLABELLED, classes, predicted), minlength=size)
    if (checked := truth != UNLABELLED).any():
        given, is_unsure = np.maximum(classes, truth), labelling.unsure[rows]
        known = np.bincount(given[given != UNLABELLED], minlength=size)
        unknown = np.bincount(predicted[(given == UNLABELLED) & ~is_unsure], minlength=size)
        unsure = np.bincount(predicted[is_unsure], minlength=size)
        figures[1:] = known + corrected_counts(
            unknown, confusion(truth[checked], predicted[checked], size), unsure
        )
    return figures


def _sets(collection: Collection, by: Sequence[str] | None) -> Iterator[tuple[str, str, np.ndarray]]:
    objects = collection.objects
    known = objects.attributes.iloc[: objects.listed].drop(columns=DRAWN_FROM, errors="ignore")
    yield "all", "", np.arange(objects.listed)
    if by is None:
        most = min(_MOST_CONDITIONS, len(known) / 2)
        by = [name for name in known if known[name].nunique() <= most and (known[name] != "").mean() > 0.5]
    columns = [column(known, name) for name in by]
    for values in columns:
        if values.name != "image":
            for value, rows in values.groupby(values, sort=False).indices.items():
                yield values.name, value, rows
    if objects.fields or any(values.name == "image" for values in columns):
        members = known.groupby("image", sort=False).indices
        bad = {item.ref.image for item in collection.skipped}
        wholes = objects.fields or objects.refs[: len(known)]
        for image in dict.fromkeys(ref.image for ref in wholes):
            if image in members or image not in bad:
                yield "image", image, members.get(image, np.arange(0))


def write_counts(counts: pd.DataFrame, path: Path) -> None:
    """Write the table of ``count_classes``, with images named from the file's folder."""
    images = relative_names(counts.loc[counts["by"] == "image", "value"], path.parent)
    write_table(counts.assign(value=counts["value"].mask(counts["by"] == "image", images)), path)
