"""Measured objects with the project's labels on them, and the classifier that follows those labels."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.sorting.collection import Collection, Trained
from picksort.sorting.labels import Labelling
from picksort.sorting.metadata import match_rows
from picksort.workbench.sort.labels import Given, Labels, Source, Spot, checked, spot

_SUGGESTIONS = 10


@dataclass(frozen=True)
class Taught:
    """The labels at one moment, and what was learnt from them."""

    labelling: Labelling
    trained: Trained | None
    """None until two classes have labels."""

    @property
    def classes(self) -> np.ndarray:
        """``(n,)``: each object's training label, or else its prediction, or else -1."""
        return self.labelling.or_predicted(self.trained.predicted if self.trained else None)


class Classifier:
    """Objects go by their position in the collection."""

    def __init__(self, collection: Collection, source: Source, labels: Labels) -> None:
        self.collection, self.source, self._labels = collection, source, labels
        self.spots = [
            spot(source, labels.library.ids.get(ref.plane, 0), ref.x, ref.y) for ref in collection.refs
        ]
        self.images = np.array([image for image, _ in self.spots])
        self._positions: dict[Spot, int] = {place: position for position, place in enumerate(self.spots)}
        self._labelling: tuple[Hashable, Labelling] | None = None
        self._trained: tuple[Hashable, Trained | None] = (None, None)
        self._training, self._suggesting = threading.Lock(), threading.Lock()
        self._suggested: list[int] = []
        self._skipped: list[int] = []
        self._unusable = {place for place, position in self._placed()[1].items() if position < 0}

    def has_all_labelled(self) -> bool:
        """Whether every label that could be is on one of these objects."""
        return all(position >= 0 or place in self._unusable for place, position in self._placed()[1].items())

    def labelling(self) -> Labelling:
        """The labels as they are now."""
        with self._labels.lock:
            revision = self._labels.revision
            if self._labelling is None or self._labelling[0] != revision:
                labels, positions = self._placed()
                nearby_first = sorted(labels, key=lambda place: self.spots[positions[place]] == place)
                given = {positions[place]: labels[place] for place in nearby_first if positions[place] >= 0}
                training, audit = (
                    {at: own.name for at, own in given.items() if own.audit == role} for role in (False, True)
                )
                self._labelling = revision, Labelling.of(len(self.spots), training, audit, revision[1])
            return self._labelling[1]

    def taught(self) -> Taught:
        """The labels as they are now, with the classifier trained again if they have changed."""
        with self._training:
            labelling = self.labelling()
            key = labelling.classes.tobytes(), tuple(labelling.names)
            if self._trained[0] != key:
                self._trained = key, self.collection.train_if_possible(labelling)
            return Taught(labelling, self._trained[1])

    def label(self, positions: Sequence[int], name: str | None) -> None:
        """Give objects a class, or with None take their labels away. Audit objects are passed over."""
        given = None if name is None else Given(checked(name))
        with self._labels.lock:
            free = np.unique(self.known(positions))
            free = free[~self.labelling().audit[free]]
            what = f"{len(free):,} object{'' if len(free) == 1 else 's'}"
            self._write(f"Label {what}" if given else f"Remove the labels of {what}", free, given)

    def draw_audit(self, count: int) -> None:
        """Add a random sample of the unlabelled objects to the audit."""
        with self._labels.lock:
            if not len(drawn := self.collection.draw_audit(self.labelling(), count)):
                raise PicksortError("Every object is labelled already, so none is left to audit.")
            self._write("Draw an audit sample", drawn, Given("", True))

    def answer(self, position: int, name: str) -> None:
        """Give the true class of an audit object."""
        with self._labels.lock:
            if not self.labelling().audit[self.known([position])].all():
                raise PicksortError("That object is not in the audit sample.")
            self._write("Answer the audit", np.array([position]), Given(checked(name), True))

    def audit_queue(self) -> list[int]:
        """The audit objects without an answer, in a random but lasting order, with skipped ones last."""
        labelling, later = self.labelling(), {at: turn for turn, at in enumerate(self._skipped, start=1)}
        waiting = np.flatnonzero(labelling.audit & (labelling.truth < 0)).tolist()
        return sorted(waiting, key=lambda at: (later.get(at, 0), zlib.crc32(repr(self.spots[at]).encode())))

    def suggestions(self) -> list[int]:
        """The objects most worth labelling next. They are chosen a few at a time; undoing brings one back."""
        with self._suggesting:
            if not self._open(self._suggested):
                taught, wanted = self.taught(), _SUGGESTIONS + len(self._skipped)
                chosen = self.collection.suggest(taught.labelling, wanted, taught.trained).tolist()
                self._suggested += self._open(chosen)[:_SUGGESTIONS]
            return self._open(self._suggested)

    def skip(self, position: int) -> None:
        """Pass over an object in the queues."""
        self._skipped += self.known([position]).tolist()

    def members(self, name: str, labelled: bool) -> np.ndarray:
        """The objects labelled with a class, or else those only predicted so, the most doubtful first."""
        taught = self.taught()
        if name not in taught.labelling.names:
            raise PicksortError(f"There is no class '{name}' any more.")
        wanted = (taught.classes == taught.labelling.names.index(name)) & ~taught.labelling.audit
        found = np.flatnonzero(wanted & ((taught.labelling.classes >= 0) == labelled))
        return found[np.argsort(-taught.trained.doubts[found], kind="stable")] if taught.trained else found

    def describe(self, positions: Sequence[int] | np.ndarray) -> list[dict[str, Any]]:
        """Each object's place, training ``label`` and ``guess``, as class numbers. Audit objects show neither."""
        chosen, taught = self.known(positions), self.taught()
        guesses = np.where(taught.labelling.audit, -1, taught.classes)
        refs = (self.collection.refs[at] for at in chosen)
        columns = zip(chosen.tolist(), refs, taught.labelling.classes[chosen].tolist(), strict=True)
        return [
            {
                "id": at,
                "image": self.spots[at][0],
                "x": ref.x,
                "y": ref.y,
                "label": label,
                "guess": int(guesses[at]),
            }
            for at, ref, label in columns
        ]

    def _open(self, positions: list[int]) -> list[int]:
        labelling, skipped = self.labelling(), set(self._skipped)
        return [
            at
            for at in dict.fromkeys(positions)
            if labelling.classes[at] < 0 and not labelling.audit[at] and at not in skipped
        ]

    def known(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        if not all(0 <= position < len(self.spots) for position in positions):
            raise PicksortError("There is no such object.")
        return np.array(positions, int)

    def _placed(self) -> tuple[dict[Spot, Given], dict[Spot, int]]:
        """The labels, and the position of each one's object or -1. A pick may have moved a little since."""
        labels = self._labels.of(self.source)
        if new := [place for place in labels if place not in self._positions]:
            table = self._labels.references(new)
            found = match_rows(table, self.collection.refs)
            matched = {new[table.index[found[at]]]: at for at in np.flatnonzero(found >= 0).tolist()}
            self._positions |= dict.fromkeys(new, -1) | matched
        return labels, {place: self._positions[place] for place in labels}

    def _write(self, title: str, positions: np.ndarray, given: Given | None) -> None:
        earlier = defaultdict(list)
        for place, position in self._placed()[1].items():
            earlier[position].append(place)
        replaced = {place: None for position in positions.tolist() for place in earlier[position]}
        self._labels.write(title, replaced | {self.spots[position]: given for position in positions})
