"""Scoring picks against known positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from picksort.core.reference import PLANE_COLUMNS


def match_points(ranked: np.ndarray, truth: np.ndarray, radius: float) -> np.ndarray:
    """Give each of the ``(n, 2)`` points, in order, the nearest free true point within ``radius``.

    Returns the index of each point's partner in ``truth``, or -1.
    """
    partner = np.full(len(ranked), -1)
    if len(ranked) and len(truth):
        pairs = cKDTree(ranked).sparse_distance_matrix(cKDTree(truth), radius, output_type="ndarray")
        pairs = pairs[np.lexsort((pairs["j"], pairs["v"], pairs["i"]))]
        taken = np.zeros(len(truth), dtype=bool)
        for point, true in zip(pairs["i"].tolist(), pairs["j"].tolist(), strict=True):
            if partner[point] < 0 and not taken[true]:
                partner[point], taken[true] = true, True
    return partner


@dataclass(frozen=True)
class Curve:
    """Precision and recall of a set of picks, as its threshold falls."""

    hits: np.ndarray
    """For each pick, best first: whether it took a true particle."""
    scores: np.ndarray | None
    """The picks' scores in the same order, or None for picks that have none."""
    truth_count: int

    def table(self) -> pd.DataFrame:
        """A row for each distinct threshold. Picks without scores give one row."""
        scores = np.zeros(len(self.hits)) if self.scores is None else self.scores
        last = np.flatnonzero(np.diff(scores, append=-np.inf))
        found, picked = np.cumsum(self.hits)[last], last + 1
        return pd.DataFrame(
            {
                "threshold": np.nan if self.scores is None else scores[last],
                "picks": picked,
                "precision": found / picked,
                "recall": found / max(self.truth_count, 1),
                "f1": 2 * found / (picked + self.truth_count),
            }
        )

    @property
    def average_precision(self) -> float | None:
        """The sum of the precision at each hit, over the number of true particles. None without scores."""
        if self.scores is None:
            return None
        precision = np.cumsum(self.hits) / np.arange(1, len(self.hits) + 1)
        return float(precision[self.hits].sum() / max(self.truth_count, 1))

    def at(self, threshold: float = -np.inf) -> dict[str, float]:
        """Precision, recall and F1 of the picks that reach ``threshold``."""
        hits = self.hits if self.scores is None else self.hits[self.scores >= threshold]
        found = int(hits.sum())
        return {
            "precision": found / max(len(hits), 1),
            "recall": found / max(self.truth_count, 1),
            "f1": 2 * found / max(len(hits) + self.truth_count, 1),
        }


def score_picks(picks: pd.DataFrame, truth: pd.DataFrame, diameter: float) -> Curve:
    """Pool the picks of all images, go down by score, and match each within half a diameter.

    Both tables have ``image``, ``x`` and ``y``, and name their images alike. Planes are kept apart.
    """
    scored = "score" in picks and bool(picks["score"].notna().all())
    if scored:
        picks = picks.sort_values("score", ascending=False, kind="stable")
    picked_xy, true_xy = picks[["x", "y"]].to_numpy(float), truth[["x", "y"]].to_numpy(float)
    planes = [name for name in PLANE_COLUMNS if name in picks and name in truth]
    picked_rows, true_rows = _rows_by_plane(picks, planes), _rows_by_plane(truth, planes)
    hits = np.zeros(len(picks), dtype=bool)
    for image, rows in picked_rows.items():
        if image in true_rows:
            hits[rows] = match_points(picked_xy[rows], true_xy[true_rows[image]], diameter / 2) >= 0
    return Curve(hits, picks["score"].to_numpy(float) if scored else None, len(truth))


def _rows_by_plane(table: pd.DataFrame, planes: list[str]) -> dict[Any, Any]:
    keys = ["image", *planes]
    return table[keys].fillna(dict.fromkeys(planes, 0)).groupby(keys, sort=False).indices
