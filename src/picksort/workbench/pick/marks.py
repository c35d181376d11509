"""The user's marks and painted areas on one image, and what they do to a picker's picks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

import numpy as np

Label = Literal["example", "junk", "removed"]
"""A ``removed`` mark hides the pick under it, but teaches the picker nothing."""

REACH = 0.45
"""A mark stands for the picks within this many diameters of it."""
_SAME_PLACE, _SAME_PIXELS = 0.3, 4.0
"""In diameters, and at least in pixels: marks that are nearer than this are on one object."""


def _same_place(diameter: float) -> float:
    return max(_SAME_PLACE * diameter, _SAME_PIXELS)


def place_key(x: float, y: float) -> str:
    """The key of a fact about a place."""
    return f"{x:.2f},{y:.2f}"


def places(keys: Iterable[str]) -> np.ndarray:
    """The ``(n, 2)`` ``(x, y)`` of such keys."""
    return np.array([key.split(",") for key in keys], float).reshape(-1, 2)


def near(xy: np.ndarray, others: np.ndarray, radius: float) -> np.ndarray:
    """Which of the ``(n, 2)`` places have one of the ``others`` within ``radius``."""
    if not (len(xy) and len(others)):
        return np.zeros(len(xy), bool)
    from scipy.spatial import KDTree

    return KDTree(others).query(xy, distance_upper_bound=radius)[0] < radius


def painted(xy: np.ndarray, strokes: Iterable[Mapping[str, Any]], at_first: bool = False) -> np.ndarray:
    """Which places lie under paint, after strokes of ``points`` and ``radius`` that paint or ``erase``."""
    covered = np.full(len(xy), at_first)
    for stroke in strokes:
        points, radius = np.array(stroke["points"], float), stroke["radius"]
        close = np.flatnonzero(((xy >= points.min(0) - radius) & (xy <= points.max(0) + radius)).all(axis=1))
        candidates, hit = xy[close] @ (1, 1j), np.zeros(len(close), bool)
        path = points @ (1, 1j)
        for start, step in zip(path, np.diff(path, append=path[-1]), strict=True):
            along = np.clip(((candidates - start) / step).real, 0, 1) if step else 0
            hit |= abs(candidates - start - along * step) <= radius
        covered[close[hit]] = not stroke["erase"]
    return covered


@dataclass(frozen=True)
class Marking:
    """All that the user did on one image."""

    marks: dict[str, Label]
    """By ``place_key``."""
    strokes: list[dict[str, Any]]
    complete: bool
    """Whether every particle is marked."""
    diameter: float
    """In this image's pixels."""

    def keys(self, *labels: Label) -> list[str]:
        """The keys of the marks of some kinds that are not under paint. The others count for nothing."""
        keys = [key for key, own in self.marks.items() if own in labels]
        return list(compress(keys, ~painted(places(keys), self.strokes)))

    def places(self, label: Label) -> np.ndarray:
        """The ``(n, 2)`` marks of one kind that are not under paint."""
        return places(self.keys(label))

    def replaced_by(self, xy: np.ndarray) -> list[str]:
        """The keys of the marks that new ones at ``(n, 2)`` places would replace."""
        return list(compress(self.marks, near(places(self.marks), xy, _same_place(self.diameter))))

    def new_marks(self, xy: np.ndarray, is_junk: np.ndarray) -> dict[str, Label]:
        """Marks for ``(n, 2)`` places, less those that repeat an earlier place or a mark of the same kind."""
        from picksort.imaging.peaks import spread_out

        radius, new = _same_place(self.diameter), dict[str, Label]()
        is_first = spread_out(xy, radius - 1e-6)
        kinds: dict[Label, np.ndarray] = {"example": ~is_junk, "junk": is_junk}
        for label, chosen in kinds.items():
            own = xy[chosen & is_first]
            old = places(key for key, other in self.marks.items() if other == label)
            new |= {place_key(x, y): label for x, y in own[~near(own, old, radius)]}
        return new

    def unopposed(self, taught: Mapping[str, str]) -> dict[str, str]:
        """Those of the examples and junk from a decision on classes that the user has not overruled here."""
        xy = places(taught)
        overruled = self._is_marked(xy) | painted(xy, self.strokes) | self.complete
        return dict(compress(taught.items(), ~overruled))

    def unpainted(self, picks: np.ndarray) -> np.ndarray:
        """Those of the ``(n, 3)`` ``x, y, score`` that are not under paint."""
        return picks[~painted(picks[:, :2], self.strokes)]

    def uncovered(self, hidden: np.ndarray) -> np.ndarray:
        """Those of the ``(n, 3)`` picks under the picker's mask where the user has erased it."""
        return hidden[~painted(hidden[:, :2], self.strokes, at_first=True)]

    def standing(self, picks: np.ndarray) -> np.ndarray:
        """The picker's picks that no mark replaces. On a complete image the marks replace them all."""
        picks = self.unpainted(picks[:0] if self.complete else picks)
        return picks[~self._is_marked(picks[:, :2])]

    def deleted(self, picks: np.ndarray) -> np.ndarray:
        """The picker's picks that would stand, had they not been deleted."""
        others: dict[str, Label] = {key: label for key, label in self.marks.items() if label != "removed"}
        picks = replace(self, marks=others).standing(picks)
        return picks[self._is_marked(picks[:, :2])]

    def corrected(self, picks: np.ndarray) -> np.ndarray:
        """The user's examples, with a score of 1, then the picks left standing."""
        examples = np.pad(self.places("example"), ((0, 0), (0, 1)), constant_values=1)
        return np.concatenate([examples, self.standing(picks)])

    def deletions(self, xy: np.ndarray) -> list[str]:
        """The keys of the ``removed`` marks that hide picks at ``(n, 2)`` places."""
        keys = [key for key, label in self.marks.items() if label == "removed"]
        return list(compress(keys, near(places(keys), xy, REACH * self.diameter)))

    def _is_marked(self, xy: np.ndarray) -> np.ndarray:
        return near(xy, places(self.marks), REACH * self.diameter)
