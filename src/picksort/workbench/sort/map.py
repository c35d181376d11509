"""The map of the measured objects."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.sorting.methods.som import Layout
from picksort.workbench.sort.classifier import Classifier
from picksort.workbench.sort.search import Search

_REMEMBERED = 16


class SortingMap:
    """Layouts are numbered, so that a lasso means what was on the screen even if the map has moved on."""

    def __init__(self, classifier: Classifier, search: Search) -> None:
        self._classifier, self._collection, self._search = classifier, classifier.collection, search
        self._layouts: dict[int, Layout] = {}
        self._key: Hashable = None
        self._lock = threading.Lock()

    def view(self, number: int) -> dict[str, Any]:
        """The object that stands for each node, its objects by label and by prediction, and its commonest class."""
        layout, taught = self._remembered(number), self._classifier.taught()
        labels, audit, count = taught.labelling.classes, taught.labelling.audit, len(taught.labelling.names)
        open_to_view = np.flatnonzero(~audit)  # The audit is blind, so its objects are never shown.
        seen = Layout(layout.grid, layout.nodes[open_to_view], layout.distances[open_to_view])
        chosen = (
            seen.representatives(labels[open_to_view])
            if len(open_to_view)
            else np.full(len(layout.sizes), -1)
        )
        predicted = seen.tally(taught.classes[open_to_view], count)
        return {
            "layout": number,
            "grid": layout.grid,
            "shown": np.append(open_to_view, -1)[chosen].tolist(),
            "labelled": seen.tally(labels[open_to_view], count).tolist(),
            "predicted": predicted.tolist(),
            "commonest": predicted.argmax(axis=1).tolist(),
        }

    def arrange(self) -> int:
        """The number of a layout that follows the present labels and features."""
        with self._lock:
            columns, taught = self._search.columns, self._classifier.taught()
            key = (
                (taught.trained and taught.labelling.classes.tobytes()) if columns is None else tuple(columns)
            )
            number = max(self._layouts, default=0)
            if not number or key != self._key:
                layout = self._collection.map(trained=taught.trained, columns=columns)
                self._layouts[number + 1] = turned_like(layout, self._layouts[number]) if number else layout
                self._layouts.pop(number - _REMEMBERED, None)
                self._key, number = key, number + 1
            return number

    def inside(self, number: int, nodes: Sequence[int]) -> np.ndarray:
        """The objects of some nodes of a layout, taking turns by node, so that any first part covers them all."""
        layout = self._remembered(number)
        found = np.flatnonzero(np.isin(layout.nodes, nodes) & ~self._classifier.labelling().audit)
        found = found[np.lexsort((layout.distances[found], layout.nodes[found]))]
        turn = np.arange(len(found)) - np.searchsorted(layout.nodes[found], layout.nodes[found])
        return found[np.argsort(turn, kind="stable")]

    def _remembered(self, number: int) -> Layout:
        if (layout := self._layouts.get(number)) is None:
            raise PicksortError("The map has changed since. Draw the lasso again.")
        return layout


def turned_like(layout: Layout, earlier: Layout) -> Layout:
    """A square layout, turned or mirrored so that its objects move least from an earlier one."""
    side = layout.grid[0]
    grid = np.arange(side * side).reshape(side, side)
    before = np.divmod(earlier.nodes, side)
    options = [np.rot90(start, turns).ravel()[layout.nodes] for start in (grid, grid.T) for turns in range(4)]
    return replace(
        layout,
        nodes=min(options, key=lambda nodes: np.abs(np.subtract(np.divmod(nodes, side), before)).sum()),
    )
