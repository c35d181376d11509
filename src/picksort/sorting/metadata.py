"""Which row of a user's table is about which object, and the text by which objects are grouped and counted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.reference import PLACE_COLUMNS, PLANE_COLUMNS, Ref, refs_to_table, table_to_refs
from picksort.core.spelling import alike_but_for_case, spellings
from picksort.io.labels import AUDIT, UNSURE
from picksort.io.resolver import mismatch_notes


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


def unmatched_notes(
    table: pd.DataFrame, found: np.ndarray, refs: list[Ref], images: Iterable[str]
) -> list[str]:
    """Count what ``match_rows`` left over: first images, then the rows and objects of images that both name."""
    name, named = table.attrs["name"], table["image"].fillna(table.get("written", ""))
    notes = mismatch_notes(named, images, name)
    in_table = pd.Series([ref.image for ref in refs]).isin(named).to_numpy()
    if len(lacking := np.flatnonzero(in_table & (found < 0))):
        some = some_of(refs[at] for at in lacking)
        notes.append(f"{len(lacking):,} of the {len(refs):,} objects have no row in {name}: {some}.")
    ours = named.isin({ref.image for ref in refs}).to_numpy()
    if spare := len(table[ours].drop_duplicates()) - len(np.unique(found[found >= 0])):
        notes.append(
            f"{spare:,} of the {len(table):,} rows of {name} are about none of their image's objects."
        )
    return notes


def attributes(
    refs: list[Ref], images: list[str], label_rows: pd.DataFrame, tables: Iterable[pd.DataFrame]
) -> tuple[pd.DataFrame, list[str]]:
    """Text about each object, with notes: its image and plane, further columns of the labels, and the metadata."""
    own, notes = ["written", AUDIT, UNSURE, *Ref.__slots__], []
    known = _as_text(label_rows.drop(columns=[*own, "label"], errors="ignore").reindex(range(len(refs))))
    for table in tables:
        found = match_rows(table, refs)
        if (found < 0).all():
            raise PicksortError(f"No row of {table.attrs['name']} is about any of these images.")
        notes += unmatched_notes(table, found, refs, images)
        listed = table.drop(columns=own, errors="ignore").reset_index(drop=True).reindex(found)
        for name, values in _as_text(listed.reset_index(drop=True)).items():
            known[name] = values.mask(values == "", known.get(name, ""))
    for name in known:
        spelling = spellings(known[name])
        known[name] = known[name].map(spelling)
        notes += _spelling_notes(name, spelling)
    places = refs_to_table(refs).drop(columns=list(PLACE_COLUMNS), errors="ignore")
    return pd.concat([known, _as_text(places)], axis=1), notes


def _spelling_notes(name: str, spelling: dict[str, str]) -> Iterator[str]:
    if joined := [
        f"'{written}' as '{used}'" for written, used in spelling.items() if written.strip() != used
    ]:
        yield f"In the column '{name}', read {some_of(joined)}."
    if apart := alike_but_for_case(spelling.values()):
        yield f"In the column '{name}', these short codes are kept apart: {some_of(map(repr, apart), 10)}."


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
