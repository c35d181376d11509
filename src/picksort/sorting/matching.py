"""Which row of a user's table is about which object."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import PLANE_COLUMNS, Ref, table_to_refs


def match_rows(table: pd.DataFrame, refs: Sequence[Ref]) -> np.ndarray:
    """For each object, the position of the table's row about it, or -1.

    A row without a place is about every object of its image. A row with a place is about the nearest object,
    if that is within a quarter of a box and has no nearer row.
    """
    keys = ["image", *(name for name in PLANE_COLUMNS if name in table)]
    objects, rows = defaultdict(list), defaultdict(list)
    for index, ref in enumerate(refs):
        objects[tuple(getattr(ref, key) for key in keys)].append(index)
    places = table_to_refs(table)
    for index, ref in enumerate(places):
        rows[tuple(getattr(ref, key) for key in keys)].append(index)
    found = np.full(len(refs), -1)
    for key in objects.keys() & rows.keys():
        placed = [row for row in rows[key] if places[row].x is not None and places[row].y is not None]
        if placed and refs[objects[key][0]].x is not None:
            for row, index in _nearest(
                [places[row] for row in placed], [refs[index] for index in objects[key]]
            ):
                found[objects[key][index]] = placed[row]
        elif len(rows[key]) == 1 or len(table.iloc[rows[key]].drop_duplicates()) == 1:
            found[objects[key]] = rows[key][0]
        else:
            raise PicksortError(f"{table.attrs.get('name', 'The table')} has differing rows for {key[0]}.")
    return found


def _nearest(places: list[Ref], objects: list[Ref]) -> list[tuple[int, int]]:
    """Pairs of a place and its object, the closest last."""
    from scipy.spatial import KDTree

    distances, nearest = KDTree([(ref.x, ref.y) for ref in objects]).query([(ref.x, ref.y) for ref in places])
    order = np.argsort(-distances, kind="stable")
    return [(row, nearest[row]) for row in order if distances[row] <= (objects[nearest[row]].box or 0) / 4]
