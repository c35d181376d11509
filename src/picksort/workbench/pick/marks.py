"""The user's marks and painted areas on one image, and what they do to a picker's picks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Label = Literal["example", "junk", "removed"]
"""A ``removed`` mark hides the pick under it, but teaches the picker nothing."""

REACH = 0.45
"""A mark stands for the picks within this many diameters of it."""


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


def painted(xy: np.ndarray, strokes: Iterable[Mapping[str, Any]]) -> np.ndarray:
    """Which places lie under paint, after strokes of ``points`` and ``radius`` that paint or ``erase``."""
    covered = np.zeros(len(xy), bool)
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

    def places(self, label: Label) -> np.ndarray:
        """The ``(n, 2)`` marks of one kind that are not under paint."""
        xy = places(key for key, own in self.marks.items() if own == label)
        return xy[~painted(xy, self.strokes)]

    def unpainted(self, picks: np.ndarray) -> np.ndarray:
        """Those of the ``(n, 3)`` ``x, y, score`` that are not under paint."""
        return picks[~painted(picks[:, :2], self.strokes)]

    def standing(self, picks: np.ndarray, diameter: float) -> np.ndarray:
        """The picker's picks that no mark replaces. On a complete image the marks replace them all."""
        picks = self.unpainted(picks[:0] if self.complete else picks)
        return picks[~near(picks[:, :2], places(self.marks), REACH * diameter)]

    def corrected(self, picks: np.ndarray, diameter: float) -> np.ndarray:
        """The user's examples, with a score of 1, then the picks left standing."""
        examples = np.pad(self.places("example"), ((0, 0), (0, 1)), constant_values=1)
        return np.concatenate([examples, self.standing(picks, diameter)])
