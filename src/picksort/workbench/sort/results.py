"""What the step shows: counts, accuracy, classes on their fields, and the objects' pictures."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.wording import counted
from picksort.plotting.display import for_display, jpeg
from picksort.sorting.audit import Assessment, assess
from picksort.sorting.labels import Labelling
from picksort.sorting.objects import cut_box
from picksort.sorting.plots.classes import class_colour
from picksort.sorting.sort import doubts
from picksort.sorting.statistics import count_classes
from picksort.workbench.images.pyramid import binned, limits_for
from picksort.workbench.images.viewer import Viewing
from picksort.workbench.memo import Memo
from picksort.workbench.sort.classifier import Taught
from picksort.workbench.sort.objects import Measured
from picksort.workbench.wording import with_fields

_SAMPLE = 48
_FULL_SIDE = 640


class Results:
    """Read-only views of the classified objects, as plain values."""

    def __init__(self, measured: Measured, viewing: Viewing) -> None:
        self.measured, self._viewing = measured, viewing
        self.classifier, self._collection = measured.classifier, measured.classifier.collection
        self._pictures = Memo(1 << 26)

    def summary(self) -> dict[str, Any]:
        """Each class with its key, colour, number of labels and count; how far the audit is; and the notes."""
        taught, listed = self.classifier.taught(), self._collection.objects.listed
        labelling, keys = taught.labelling, self.classifier.labels.keys
        labelled, counts = (
            np.bincount(classes + 1, minlength=len(labelling.names) + 1)[1:].tolist()
            for classes in (labelling.classes, taught.classes[:listed])
        )
        return {
            "objects": listed,
            "trained": taught.trained is not None,
            "classes": [
                {
                    "name": name,
                    "key": keys.get(name, number),
                    "colour": class_colour(keys.get(name, number)),
                    "labelled": labelled[number],
                    "count": counts[number],
                }
                for number, name in enumerate(labelling.names)
            ],
            "audit": self.measured.audit.figures(),
            "skipped": [with_fields(str(item)) for item in self._collection.skipped],
            "notes": [with_fields(note) for note in self._collection.notes],
        }

    def assessment(self, is_audit_current: bool) -> dict[str, Any]:
        """The counts of all objects, the accuracy with its source, and the ``doubts``. May be empty.

        ``table`` and ``words`` are rounded and worded as the report has them.
        """
        taught = self.classifier.taught()
        if taught.trained is None:
            return {}
        labelling = trusted(taught.labelling, is_audit_current)
        counts = count_classes(self._collection, labelling, taught.trained.predicted, by=[])
        found = assess(self._collection, labelling, taught.trained)
        notes = [
            *doubts(self._collection, labelling, taught.trained.model, found),
            *self.measured.audit.notes(),
        ]
        overall = counts[counts["by"] == "all"].drop(columns=["by", "value"]).dropna(axis=1)
        figures: dict[str, Any] = {
            "counts": overall.to_dict("records"),
            "table": counts_in_words(counts).to_dict("list"),
            "doubts": [with_fields(note) for note in notes],
        }
        if found:
            figures |= found.figures() | {
                "source": found.source,
                "confusion": found.confusion.to_numpy().tolist(),
                "words": accuracy_in_words(found),
            }
        return figures

    def field(self, image: int) -> dict[str, Any]:
        """The objects of one image with their classes as sorted, and its ``counts``, or None if it has no row."""
        taught, refs = self.classifier.taught(), self._collection.refs
        found = np.flatnonzero(self.classifier.images[: self._collection.objects.listed] == image)
        counts = self.counts_by_image(taught)
        return {
            "id": found.tolist(),
            "x": [refs[at].x for at in found],
            "y": [refs[at].y for at in found],
            "class": taught.classes[found].tolist(),
            "labelled": (taught.labelling.classes[found] >= 0).tolist(),
            "counts": counts.loc[image].tolist() if image in counts.index else None,
        }

    def counts_by_image(self, taught: Taught) -> pd.DataFrame:
        """A row for each image that could be read, by its number, and a column for each class."""
        listed, names = self._collection.objects.listed, taught.labelling.names
        images, classes = self.classifier.images[:listed], taught.classes[:listed]
        failed, used = {item.ref.plane for item in self._collection.skipped}, set(images.tolist())
        rows = pd.Index(
            [own for own, ref in self.measured.images.items() if own in used or ref not in failed]
        )
        counts = np.zeros((len(rows), len(names)), int)
        np.add.at(counts, (rows.get_indexer(images[classes >= 0]), classes[classes >= 0]), 1)
        return pd.DataFrame(counts, rows, names)

    def picture(self, position: int, large: bool = False) -> bytes:
        """An object as JPEG. Objects share a scale, so that their brightness can be compared."""
        self.classifier.known([position])
        side = _FULL_SIDE if large else 128

        def compute() -> bytes:
            ref = self._collection.refs[position]
            image, pyramid = self._viewing.read(self.classifier.spots[position][0])
            if ref.x is None or ref.y is None or ref.box is None:
                pixels = image.pixels
                limits = self._limits.get((len(pixels), pixels.dtype))
            else:
                pixels, limits = cut_box(image.pixels, ref.x, ref.y, round(ref.box)), pyramid.level(0)[1]
            return jpeg(for_display(binned(pixels, max(1, max(pixels.shape[1:]) // side)), limits), side)

        return self._pictures.get((position, large), compute, len)

    @cached_property
    def _limits(self) -> dict[tuple[int, np.dtype], np.ndarray]:
        """For whole images of each number of channels and pixel type, from a sample."""
        samples: dict[tuple[int, np.dtype], list[np.ndarray]] = {}
        for position in np.unique(np.linspace(0, len(self._collection) - 1, _SAMPLE).astype(int)):
            pixels = self._viewing.read(self.classifier.spots[position][0])[0].pixels
            step = 1 + max(pixels.shape[1:]) // 64
            samples.setdefault((len(pixels), pixels.dtype), []).append(
                pixels[:, ::step, ::step].reshape(len(pixels), -1)
            )
        return {kind: limits_for(np.concatenate(parts, axis=1)[:, None]) for kind, parts in samples.items()}


def trusted(labelling: Labelling, is_audit_current: bool) -> Labelling:
    """The labels that figures may rest on. An audit that is out of date or unfinished gives none."""
    return labelling if is_audit_current and not labelling.unanswered.any() else labelling.without_audit()


def counts_in_words(counts: pd.DataFrame) -> pd.DataFrame:
    """The overall rows of ``count_classes`` as text, under their headings."""
    overall, whole = counts[counts["by"] == "all"], "{:,.0f}".format
    table = pd.DataFrame({"Class": overall["label"], "Count": overall["count"].map(whole)})
    table["Share"] = overall["share"].map("{:.1%}".format)
    if "corrected" in overall and overall["corrected"].notna().all():
        table["Corrected"] = overall["corrected"].map(whole)
        table["95% interval"] = (
            overall["corrected_low"].map(whole) + " to " + overall["corrected_high"].map(whole)
        )
    return table


def accuracy_in_words(found: Assessment) -> dict[str, str]:
    """The ``accuracy``, the ``balanced`` one, and a sentence on their ``basis``."""
    share = found.accuracy
    if found.source == "audit":
        unsure = f", of which {found.unsure:,} could not be judged" if found.unsure else ""
        basis = (
            f"From an audit of {counted(found.count + found.unsure, 'object')} drawn at random{unsure}; "
            f"95% interval {share.low:.1%} to {share.high:.1%}."
        )
    else:
        labels = counted(found.count, "label")
        basis = f"Cross-validated on {labels}: a rough guide. A complete audit gives a fair figure."
    return {"accuracy": f"{share.value:.1%}", "balanced": f"{found.balanced_accuracy:.1%}", "basis": basis}
