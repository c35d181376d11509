"""Which row of a user's table is about which object, and the text by which objects are grouped and counted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.reference import PLACE_COLUMNS, PLANE_COLUMNS, Ref, refs_to_table, table_to_refs
from picksort.io.labels import AUDIT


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


def attributes(refs: list[Ref], label_rows: pd.DataFrame, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Text about each object: its image and plane, further columns of the labels, and those of metadata tables."""
    own = ["written", AUDIT, *Ref.__slots__]
    known = _as_text(label_rows.drop(columns=[*own, "label"], errors="ignore").reindex(range(len(refs))))
    for table in tables:
        found = match_rows(table, refs)
        if (found < 0).all():
            raise PicksortError(f"No row of {table.attrs['name']} is about any of these images.")
        listed = table.drop(columns=own, errors="ignore").reset_index(drop=True).reindex(found)
        for name, values in _as_text(listed.reset_index(drop=True)).items():
            known[name] = values.mask(values == "", known.get(name, ""))
    places = refs_to_table(refs).drop(columns=list(PLACE_COLUMNS), errors="ignore")
    return pd.concat([known, _as_text(places)], axis=1)


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype("string").fillna("").astype(str)


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of ``attributes``, in any letter case."""
    found = [known for known in table if known == name] or [
        known for known in table if known.lower() == name.lower()
    ]
    if not found:
        raise PicksortError(
            f"There is no column '{name}' in the metadata or the labels. They have: {some_of(table.columns, 12)}."
        )
    return table[found[0]]
