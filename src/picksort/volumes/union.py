"""The union of several sets of picks, and its class editing, which is blind to who picked what."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.imaging.peaks import spread_out
from picksort.io.picks import read_picks
from picksort.io.tables import read_table

_SAME_PLACE_PX = 0.05
_IMAGE_GAP_PX = 1e7


def _places(tables: Iterable[pd.DataFrame]) -> list[np.ndarray]:
    """Each table's picks as ``(n, 2)`` points on one plane, on which different images lie far apart."""
    tables = list(tables)
    images = pd.Index(sorted(set().union(*(table["image"].unique() for table in tables))))
    return [
        np.c_[table["x"], table["y"] + _IMAGE_GAP_PX * images.get_indexer(table["image"])] for table in tables
    ]


def same_places(picks: pd.DataFrame, among: pd.DataFrame) -> np.ndarray:
    """For each pick, the position of a row of ``among`` at the same place of the same image, or -1."""
    wanted, known = _places([picks, among])
    rows = cKDTree(known).query(wanted, distance_upper_bound=_SAME_PLACE_PX)[1]
    return np.where(rows < len(known), rows, -1)


@dataclass(frozen=True)
class Union:
    """Every object that any set picked. It does not depend on the order or the names of the sets."""

    table: pd.DataFrame
    """``image``, and ``x`` and ``y`` at the mean of the object's picks."""
    members: dict[str, np.ndarray]
    """For each set, the position in ``table`` of each of its picks."""

    @classmethod
    def of(cls, sets: Mapping[str, pd.DataFrame], diameter_px: float) -> "Union":
        """Merge picks that lie within half a diameter of an object's best-supported pick."""
        pooled = pd.concat([picks[["image", "x", "y"]] for picks in sets.values()], ignore_index=True)
        (places,) = _places([pooled])
        support = cKDTree(places).query_ball_point(places, diameter_px / 4, return_length=True)
        ranked = places[np.lexsort((*places.T, -support))]
        seeds = ranked[spread_out(ranked, diameter_px / 2)]
        objects = cKDTree(seeds[np.lexsort(seeds.T)]).query(places)[1]
        table = pooled.groupby(objects).agg({"image": "first", "x": "mean", "y": "mean"}).round(2)
        members = np.split(objects, np.cumsum([len(picks) for picks in sets.values()])[:-1])
        return cls(table, dict(zip(sets, members, strict=True)))

    def overlap(self, kept: np.ndarray) -> pd.DataFrame:
        """A row for each combination of sets: the ``objects`` found by just those, and how many were ``kept``."""
        found = np.array([np.isin(np.arange(len(self.table)), rows) for rows in self.members.values()]).T
        patterns, which = np.unique(found, axis=0, return_inverse=True)
        names = [" + ".join(np.array(list(self.members))[pattern]) for pattern in patterns]
        counts = {
            "found_by": names,
            "objects": np.bincount(which),
            "kept": np.bincount(which, kept).astype(int),
        }
        return pd.DataFrame(counts).sort_values("objects", ascending=False, kind="stable", ignore_index=True)


def reviewed_classes(path: Path, union: Union, keep: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each object's class as an earlier run recorded it, and whether that is among the classes to keep."""
    if not path.is_file():
        raise PicksortError(f"There are no classes to choose from in {path.parent}. Run with --review first.")
    earlier = read_picks(path)
    rows = same_places(union.table, earlier)
    if len(earlier) != len(rows) or (rows < 0).any():
        raise PicksortError(
            f"The classes in {path.parent} are of other picks or settings. Run with --review again."
        )
    labels, keep = read_table(path, ["class"], ["class"])["class"].to_numpy(int)[rows], list(keep)
    if unknown := [str(number) for number in keep if number < 1 or number not in labels]:
        raise PicksortError(
            f"There is no class {some_of(unknown)} with members. See {path.with_name('classes.png')}."
        )
    return labels, np.isin(labels, keep)
