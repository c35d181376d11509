"""Measured objects with the project's labels on them, and the classifier that follows those labels."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.wording import counted
from picksort.sorting.collection import Collection, Trained
from picksort.sorting.labels import Labelling
from picksort.sorting.metadata import match_rows
from picksort.workbench.sort.labels import NOUNS, Given, Labels, Source, Spot, checked, spot
from picksort.workbench.store.facts import Changes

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
        self.collection, self.source, self.labels = collection, source, labels
        self.spots = [
            spot(source, labels.library.ids.get(ref.plane, 0), ref.x, ref.y) for ref in collection.refs
        ]
        self.images = np.array([image for image, _ in self.spots])
        self._positions: dict[Spot, int] = {place: position for position, place in enumerate(self.spots)}
        self._labelling: tuple[Hashable, Labelling] | None = None
        self._trained: tuple[Hashable, Trained | None] = (None, None)
        self._training, self._suggesting = threading.Lock(), threading.Lock()
        self._suggested: list[int] = []
        self.skipped: list[int] = []
        self._unusable = self._unplaced()

    def has_all_labelled(self) -> bool:
        """Whether every training label that could be is on one of these objects."""
        return self._unplaced() <= self._unusable

    def labelling(self) -> Labelling:
        """The labels as they are now."""
        with self.labels.lock:
            revision = self.labels.revision
            if self._labelling is None or self._labelling[0] != revision:
                labels, positions = self._placed()
                nearby_first = sorted(labels, key=lambda place: self.spots[positions[place]] == place)
                given = {positions[place]: labels[place] for place in nearby_first if positions[place] >= 0}
                training = {at: own.name for at, own in given.items() if not own.audit}
                listed = self.collection.objects.listed
                audit = {at: own.name for at, own in given.items() if own.audit and at < listed}
                unsure = [at for at in audit if given[at].unsure]
                self._labelling = (
                    revision,
                    Labelling.of(len(self.spots), training, audit, revision[1], unsure),
                )
            return self._labelling[1]

    def taught(self) -> Taught:
        """The labels as they are now, with the classifier trained again if they have changed."""
        with self._training:
            labelling = self.labelling()
            key = labelling.classes.tobytes(), tuple(labelling.names)
            if self._trained[0] != key:
                self._trained = key, self.collection.train_if_possible(labelling)
            return Taught(labelling, self._trained[1])

    def label(self, positions: Sequence[int], name: str | None) -> str:
        """Give objects a class, or with None take their labels away. Gives a sentence on what was saved.

        An audit object that is chosen alone gets that as its answer. Among others, it is passed over.
        """
        noun, name = NOUNS[self.source], None if name is None else checked(name)
        with self.labels.lock:
            chosen, before = np.unique(self.known(positions)), self.labelling()
            if len(chosen) == 1 and before.audit[chosen].all():
                self.write("Answer the audit", chosen, Given(name or "", audit=True))
                saved = f"is now “{self._name_at(chosen[0])}”" if name else "was taken back"
                return (
                    f"That {noun} is in the audit, where its answer {saved}. "
                    "It shows and counts as sorted; answers go into the corrected counts."
                )
            free = chosen[~before.audit[chosen]]
            if name is None:
                changed = free[before.classes[free] >= 0]
                self.write(f"Remove the labels of {counted(len(changed), 'object')}", changed, None)
                message = f"Removed {counted(len(changed), 'label')}."
            elif len(free):
                self.write(f"Label {counted(len(free), 'object')}", free, Given(name))
                message = f"Labelled {counted(len(free), noun)} as “{self._name_at(free[0])}”."
            else:
                message = "Nothing was labelled."
        passed = len(chosen) - len(free)
        return f"{message} Passed over {counted(passed, noun)} of the audit." if passed else message

    def suggestions(self) -> list[int]:
        """The objects most worth labelling next. They are chosen a few at a time; undoing brings one back."""
        with self._suggesting:
            if not self._open(self._suggested):
                taught, wanted = self.taught(), _SUGGESTIONS + len(self.skipped)
                chosen = self.collection.suggest(taught.labelling, wanted, taught.trained).tolist()
                self._suggested += self._open(chosen)[:_SUGGESTIONS]
            return self._open(self._suggested)

    def skip(self, position: int) -> None:
        """Pass over an object in the queues."""
        self.skipped += self.known([position]).tolist()

    def members(self, name: str, labelled: bool) -> np.ndarray:
        """The objects labelled with a class, or else those only predicted so, the most doubtful first."""
        taught = self.taught()
        if name not in taught.labelling.names:
            raise PicksortError(f"There is no class '{name}' any more.")
        wanted = (taught.classes == taught.labelling.names.index(name)) & ~taught.labelling.audit
        found = np.flatnonzero(wanted & ((taught.labelling.classes >= 0) == labelled))
        return found[np.argsort(-taught.trained.doubts[found], kind="stable")] if taught.trained else found

    def describe(self, positions: Sequence[int] | np.ndarray) -> list[dict[str, Any]]:
        """Each object's place, training ``label``, ``guess`` and audit ``answer``, as class numbers or -1.

        An audit object shows no guess until it has been answered.
        """
        chosen, taught = self.known(positions).tolist(), self.taught()
        labelling, refs = taught.labelling, self.collection.refs
        guesses = np.where(labelling.unanswered, -1, taught.classes)
        return [
            {
                "id": at,
                "image": self.spots[at][0],
                "x": refs[at].x,
                "y": refs[at].y,
                "label": int(labelling.classes[at]),
                "guess": int(guesses[at]),
                "audit": bool(labelling.audit[at]),
                "answer": int(labelling.truth[at]),
            }
            for at in chosen
        ]

    def _open(self, positions: list[int]) -> list[int]:
        labelling, skipped = self.labelling(), set(self.skipped)
        return [
            at
            for at in dict.fromkeys(positions)
            if labelling.classes[at] < 0 and not labelling.audit[at] and at not in skipped
        ]

    def known(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """Positions from a request, once they are checked."""
        if not all(0 <= position < len(self.spots) for position in positions):
            raise PicksortError("There is no such object.")
        return np.array(positions, int)

    def positions_of(self, places: Iterable[Spot]) -> dict[Spot, int]:
        """The position of each place's object, or -1. A pick may have moved a little since."""
        places = list(places)
        if new := [place for place in places if place not in self._positions]:
            table = self.labels.references(new)
            found = match_rows(table, self.collection.refs)
            matched = {new[table.index[found[at]]]: at for at in np.flatnonzero(found >= 0).tolist()}
            self._positions |= dict.fromkeys(new, -1) | matched
        return {place: self._positions[place] for place in places}

    def write(
        self, title: str, positions: np.ndarray, given: Given | None, more: Changes | None = None
    ) -> None:
        """Replace the labels of some objects, as one step with any ``more`` changes."""
        earlier = defaultdict(list)
        for place, position in self._placed()[1].items():
            earlier[position].append(place)
        replaced = {place: None for position in positions.tolist() for place in earlier[position]}
        self.labels.write(
            title, replaced | {self.spots[position]: given for position in positions}, more=more
        )

    def _placed(self) -> tuple[dict[Spot, Given], dict[Spot, int]]:
        labels = self.labels.of(self.source)
        return labels, self.positions_of(labels)

    def _unplaced(self) -> set[Spot]:
        labels, positions = self._placed()
        return {place for place, given in labels.items() if positions[place] < 0 and not given.audit}

    def _name_at(self, position: int) -> str:
        labelling = self.labelling()
        return labelling.names[labelling.given[position]]
