"""What the step shows: counts, accuracy, classes on their fields, and the objects' pictures."""

from functools import cached_property
from typing import Any

import numpy as np

from picksort.plotting.display import for_display, jpeg
from picksort.sorting.audit import assess
from picksort.sorting.objects import cut_box
from picksort.sorting.plots.classes import class_colour
from picksort.sorting.statistics import count_classes
from picksort.workbench.images.pyramid import binned, limits_for
from picksort.workbench.images.viewer import Viewing
from picksort.workbench.memo import Memo
from picksort.workbench.sort.classifier import Classifier
from picksort.workbench.wording import with_fields

_SAMPLE = 48
_FULL_SIDE = 640


class Results:
    """Read-only views of the classified objects, as plain values."""

    def __init__(self, classifier: Classifier, viewing: Viewing) -> None:
        self.classifier, self._collection, self._viewing = classifier, classifier.collection, viewing
        self._pictures = Memo(1 << 26)

    def summary(self) -> dict[str, Any]:
        """Each class with its colour, its number of labels and its count; and how far the audit is."""
        taught, listed = self.classifier.taught(), self._collection.objects.listed
        labelling = taught.labelling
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
                    "colour": class_colour(number),
                    "labelled": labelled[number],
                    "count": counts[number],
                }
                for number, name in enumerate(labelling.names)
            ],
            "audit": {"drawn": int(labelling.audit.sum()), "answered": int((labelling.truth >= 0).sum())},
            "skipped": [str(item) for item in self._collection.skipped],
            "notes": [with_fields(note) for note in self._collection.notes],
        }

    def assessment(self) -> dict[str, Any]:
        """The accuracy with its source, the confusion matrix, and the counts of all objects. May be empty."""
        taught = self.classifier.taught()
        if taught.trained is None:
            return {}
        counts = count_classes(self._collection, taught.labelling, taught.trained.predicted, by=[])
        overall = counts[counts["by"] == "all"].drop(columns=["by", "value"]).dropna(axis=1)
        figures: dict[str, Any] = {"counts": overall.to_dict("records")}
        if found := assess(self._collection, taught.labelling, taught.trained):
            figures |= found.figures() | {
                "source": found.source,
                "confusion": found.confusion.to_numpy().tolist(),
            }
        return figures

    def field(self, image: int) -> dict[str, Any]:
        """The objects of one image, with their classes and whether those were given. Audit objects have -1."""
        taught, refs = self.classifier.taught(), self._collection.refs
        found = np.flatnonzero(self.classifier.images[: self._collection.objects.listed] == image)
        return {
            "id": found.tolist(),
            "x": [refs[at].x for at in found],
            "y": [refs[at].y for at in found],
            "class": np.where(taught.labelling.audit, -1, taught.classes)[found].tolist(),
            "labelled": (taught.labelling.classes[found] >= 0).tolist(),
        }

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
