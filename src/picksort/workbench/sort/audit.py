"""The audit of the measured objects: a random sample, with a record of the objects that it was drawn from.

The record holds each object's chance to have been drawn. The sample speaks for the objects without a training
label only while all of them have had the same chance, and each one drawn has its answer.
"""

import json
import zlib
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.wording import counted
from picksort.sorting.labels import Labelling
from picksort.sorting.methods.audit import even_out, likely_chances
from picksort.workbench.inputs import Fingerprints
from picksort.workbench.sort.classifier import Classifier
from picksort.workbench.sort.labels import Given, Spot, checked
from picksort.workbench.store.facts import setting
from picksort.workbench.store.runs import new_run
from picksort.workbench.store.store import Store

_MANY_LATER_LABELS = 0.05
"""As a share of the objects that the sample was drawn from."""


class Audit:
    """The sample and its answers are labels. The setting ``audit`` has the record for each kind of object."""

    def __init__(self, classifier: Classifier, store: Store, inputs: Fingerprints) -> None:
        self._classifier, self._labels, self._inputs = classifier, classifier.labels, inputs
        self._facts, self._results = store.facts, store.results
        self._listed = classifier.collection.objects.listed
        self._read: tuple[str, np.ndarray, dict[Spot, float]] | None = None

    def figures(self) -> dict[str, int]:
        """How many objects are ``drawn``, ``answered`` and ``unsure``, and how many are ``free`` to be drawn."""
        labelling = self._classifier.labelling()
        return {
            "drawn": int(labelling.audit.sum()),
            "answered": int((labelling.audit & ~labelling.unanswered).sum()),
            "unsure": int(labelling.unsure.sum()),
            "free": len(self._classifier.collection.objects.free(labelling)),
        }

    def lacking(self) -> str:
        """Why the sample does not speak for the objects, as a clause. Empty if it does."""
        with self._facts.lock:
            labelling = self._classifier.labelling()
            chances = self._chances()[0][self._population(labelling)]
        if late := int((chances < chances.max(initial=0)).sum()):
            return f"it was drawn without {counted(late, 'unlabelled object')}"
        waiting = int(labelling.unanswered.sum())
        return f"it lacks {counted(waiting, 'answer')}" if waiting else ""

    def notes(self) -> list[str]:
        """A warning if so much was labelled after the drawing that the sample is unlike the rest."""
        with self._facts.lock:
            classes, had_chance = self._classifier.labelling().classes, self._chances()[0] > 0
        if (later := int((classes[had_chance] >= 0).sum())) <= _MANY_LATER_LABELS * had_chance.sum():
            return []
        return [
            f"{counted(later, 'object')} got a label after the audit was drawn, so the sample may be easier or "
            "harder than the objects that are left. Start the audit again before you publish its figures."
        ]

    def draw(self, count: int) -> int:
        """Even out the objects' chances, and then draw up to ``count`` more. Gives how many were drawn in all."""
        with self._facts.lock:
            labelling, (chances, absent) = self._classifier.labelling(), self._chances()
            population = self._population(labelling)
            rng = np.random.default_rng(zlib.crc32(chances.tobytes()))
            late = population[even_out(chances[population], labelling.audit[population], rng)]
            free = self._classifier.collection.draw_audit(labelling, self._listed)
            if count and not len(free):
                raise PicksortError("Every object is labelled already, so none is left to audit.")
            free = free[~np.isin(free, late)]
            more, chance = free[:count], chances[population].max(initial=0)
            chances = chances.copy()
            chances[population] = chance + (1 - chance) * len(more) / max(len(free), 1)
            self._classifier.write(
                "Draw an audit sample" if count else "Complete the audit",
                np.concatenate([late, more]),
                Given("", audit=True),
                {setting("audit"): self._recorded(chances, absent)},
            )
        return len(late) + len(more)

    def complete(self) -> int:
        """Make the sample one of the present objects. Gives how many answers it then lacks."""
        with self._facts.lock:
            chances = self._chances()[0][self._population(self._classifier.labelling())]
            if self._record().get("inputs") != self._inputs or len(np.unique(chances)) > 1:
                self.draw(0)
            return int(self._classifier.labelling().unanswered.sum())

    def adopt(self) -> None:
        """Give a record to a sample that was imported, or drawn by a release that kept none."""
        with self._facts.lock:
            labelling = self._classifier.labelling()
            if labelling.audit.any() and "inputs" not in self._record():
                population, chances = self._population(labelling), np.zeros(len(labelling.audit))
                by_arrival = population[np.argsort(self._classifier.images[population], kind="stable")]
                chances[by_arrival] = likely_chances(labelling.audit[by_arrival])
                self._facts.amend("audit", self._recorded(chances, {}))

    def end(self) -> None:
        """Give up the sample. Its answers become training labels."""
        with self._facts.lock:
            sample = self._labels.sample(self._classifier.source)
            labels = {place: Given(given.name) if given.name else None for place, given in sample.items()}
            self._labels.write("Start the audit again", labels)

    def answer(self, position: int, name: str | None) -> None:
        """Give the true class of an audit object, or with None say that it cannot be told."""
        given = Given("", audit=True, unsure=True) if name is None else Given(checked(name), audit=True)
        with self._facts.lock:
            chosen = self._classifier.known([position])
            if not self._classifier.labelling().audit[chosen].all():
                raise PicksortError("That object is not in the audit sample.")
            self._classifier.write("Answer the audit", chosen, given)

    def queue(self) -> list[int]:
        """The audit objects without an answer, in a random but lasting order, with skipped ones last."""
        spots, later = (
            self._classifier.spots,
            {at: turn for turn, at in enumerate(self._classifier.skipped, 1)},
        )
        waiting = np.flatnonzero(self._classifier.labelling().unanswered).tolist()
        return sorted(waiting, key=lambda at: (later.get(at, 0), zlib.crc32(repr(spots[at]).encode())))

    def answers(self) -> list[dict[str, Any]]:
        """The ``objects`` that have each answer. Its ``name`` is a class, or None for those that cannot be told."""
        labelling = self._classifier.labelling()
        groups = [(name, labelling.truth == number) for number, name in enumerate(labelling.names)]
        return [
            {"name": name, "objects": np.flatnonzero(members).tolist()}
            for name, members in (*groups, (None, labelling.unsure))
            if members.any()
        ]

    def _population(self, labelling: Labelling) -> np.ndarray:
        return np.flatnonzero(labelling.classes[: self._listed] < 0)

    def _record(self) -> dict[str, Any]:
        return self._facts.setting("audit", {}).get(self._classifier.source, {})

    def _chances(self) -> tuple[np.ndarray, dict[Spot, float]]:
        """The recorded chance of each object, and of those that are not among them now but may return."""
        chances, record = np.zeros(len(self._classifier.spots)), self._record()
        if "inputs" not in record or not self._labels.sample(self._classifier.source):
            return chances, {}
        if self._read is None or self._read[0] != record["run"]:
            rows = json.loads(zlib.decompress(self._results.of_run("chances", record["run"])[0]))
            saved, absent = {(image, key): chance for image, key, chance in rows}, {}
            for place, position in self._classifier.positions_of(saved).items():
                if 0 <= position < self._listed:
                    chances[position] = max(chances[position], saved[place])
                else:
                    absent[place] = saved[place]
            self._read = record["run"], chances, absent
        return self._read[1:]

    def _recorded(self, chances: np.ndarray, absent: dict[Spot, float]) -> dict[str, Any]:
        """Store the chances, and give the setting that points to them."""
        run, places = new_run(), absent | dict(zip(self._classifier.spots, chances.tolist(), strict=True))
        rows = [[*place, chance] for place, chance in places.items() if chance]
        self._results.put("chances", run, {0: zlib.compress(json.dumps(rows).encode())})
        return self._facts.setting("audit", {}) | {
            self._classifier.source: {"run": run, "inputs": self._inputs}
        }
