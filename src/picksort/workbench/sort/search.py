"""The genetic search for the features that arrange the map. Its best result so far is the setting ``search``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.sorting.methods.search import FeatureSearch
from picksort.workbench.inputs import Fingerprints
from picksort.workbench.memo import digest
from picksort.workbench.sort.classifier import Classifier
from picksort.workbench.store.facts import Facts, setting
from picksort.workbench.store.runs import new_run


class Search:
    """Starting is one step of the history. What the search finds amends that step, so undo passes over it."""

    def __init__(self, classifier: Classifier, facts: Facts, inputs: Callable[[], Fingerprints]) -> None:
        self._classifier, self._collection = classifier, classifier.collection
        self._facts, self._inputs = facts, inputs
        self._wanted: str | None = None
        self._search: FeatureSearch | None = None
        self._searched: tuple[str | None, bytes] | None = None

    @property
    def is_on(self) -> bool:
        """Whether the user wants the search. While that is so, new labels restart it."""
        return self._wanted is not None and self._wanted == self._saved().get("run")

    @property
    def columns(self) -> np.ndarray | None:
        """The features that were chosen, or None if there are none or they were not measured this time."""
        names, measured = self._saved().get("features", []), list(self._collection.store.columns)
        return (
            np.array([measured.index(name) for name in names]) if names and {*names} <= {*measured} else None
        )

    def start(self) -> None:
        """Ask for a search on the present labels."""
        with self._facts.lock:
            if not len(self._classifier.labelling().learnt):
                raise PicksortError("The feature search needs at least one labelled object.")
            run = new_run()
            self._facts.act("Start the feature search", {setting("search"): self._saved() | {"run": run}})
            self._wanted = run

    def stop(self) -> None:
        """Keep what was found, and search no more."""
        self._wanted = None

    def use_all_features(self) -> None:
        """Drop what was found."""
        self._facts.act("Map by all features", {setting("search"): None})

    def has_work(self) -> bool:
        """Whether the search is wanted, and has not settled on the present labels."""
        if not self.is_on or not len((labelling := self._classifier.labelling()).learnt):
            return False
        is_same = self._searched == (self._wanted, labelling.classes.tobytes())
        return not (self._search and self._search.finished and is_same)

    def run(self, progress: Progress = silent) -> None:
        """Run generations until the fitness stalls, starting again whenever the labels change."""
        try:
            while self.has_work():
                self._classifier.taught()  # Waiting here gives new predictions the processor.
                with self._facts.lock:
                    run, labelling, inputs = self._wanted, self._classifier.labelling(), self._inputs()
                if not len(labelling.learnt):
                    return
                if self._search is None or self._searched != (run, labelling.classes.tobytes()):
                    self._search = self._collection.search(labelling, self._search)
                    self._searched = run, labelling.classes.tobytes()
                if self._search.step() or self._search.finished:
                    self._save(run, self._search, inputs)
                progress("Searching", len(self._search.history), self._search.settings.most_generations)
        except BaseException:
            self.stop()
            raise

    def figures(self) -> dict[str, Any]:
        """Whether the search is on, its best fitness after each generation, and the features that it chose."""
        saved = self._saved() if self.columns is not None else {}
        features = saved.get("features", [])
        return {
            "on": self.is_on,
            "revision": digest(features),
            "fitness": saved.get("fitness", []),
            "features": features,
        }

    def _saved(self) -> dict[str, Any]:
        return self._facts.setting("search", {})

    def _save(self, run: str | None, search: FeatureSearch, inputs: Fingerprints) -> None:
        features = self._collection.names_of(self._collection.chosen(search))
        with self._facts.lock:
            if self.is_on and run == self._wanted:
                found = {"run": run, "features": features, "fitness": search.history, "inputs": inputs}
                self._facts.amend("search", found)
