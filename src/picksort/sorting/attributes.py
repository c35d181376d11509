"""Text about each object, from the metadata and the labels, to group, count and colour by."""

from collections.abc import Iterable

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.reference import PLACE_COLUMNS, Ref, refs_to_table
from picksort.io.labels import AUDIT
from picksort.sorting.matching import match_rows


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
