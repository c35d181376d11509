"""The one way to name an object: an image file, optionally a plane of it, optionally a place in that plane."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from pathlib import PurePath
from typing import Any

import pandas as pd

PLANE_COLUMNS = ("series", "t", "z")
PLACE_COLUMNS = ("x", "y", "box")


@dataclass(frozen=True, slots=True)
class Ref:
    """A reference to an image or to an object in it. Its fields are the columns of every table.

    Attributes
    ----------
    image
        An absolute path, or the name given to an array.
    series, t, z
        The series, time and plane in that file, from 0. None where the file has only one.
    x, y
        The column and the stored row, in pixels from 0, with whole numbers at pixel centres.
    box
        The side of the square around ``x`` and ``y``, in pixels.

    Examples
    --------
    >>> import picksort
    >>> cell = picksort.Ref("/data/movie.tif", t=3, x=120.0, y=48.5)
    >>> print(cell.plane)
    movie.tif (t 3)
    """

    image: str
    series: int | None = None
    t: int | None = None
    z: int | None = None
    x: float | None = None
    y: float | None = None
    box: float | None = None

    @property
    def plane(self) -> "Ref":
        """The whole image that holds this object."""
        return replace(self, x=None, y=None, box=None)

    def columns(self) -> dict[str, Any]:
        """The fields that are set, by column name."""
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) is not None}

    def __str__(self) -> str:
        details = ", ".join(f"{name} {value:g}" for name, value in self.columns().items() if name != "image")
        name = PurePath(self.image).name
        return f"{name} ({details})" if details else name


def refs_to_table(refs: Iterable[Ref]) -> pd.DataFrame:
    """A row for each reference, with ``image`` and those other columns that any of them sets."""
    refs = list(refs)
    columns = {f.name: list(map(attrgetter(f.name), refs)) for f in fields(Ref)}
    table = pd.DataFrame({name: own for name, own in columns.items() if own.count(None) < len(own)})
    if table.empty:
        return pd.DataFrame({"image": pd.Series(dtype=str)})
    return table.astype({name: "Int64" for name in PLANE_COLUMNS if name in table})


def table_to_refs(table: pd.DataFrame) -> list[Ref]:
    """The reference in each row. Absent columns and empty cells stay unset."""
    columns: list[list[Any]] = [table["image"].tolist()]
    for name in (*PLANE_COLUMNS, *PLACE_COLUMNS):
        kind = int if name in PLANE_COLUMNS else float
        values: list[Any] = table[name].tolist() if name in table else [None] * len(table)
        columns.append([None if pd.isna(value) else kind(value) for value in values])
    return [Ref(*row) for row in zip(*columns, strict=True)]


def by_plane(table: pd.DataFrame) -> dict[Ref, pd.DataFrame]:
    """The rows of each whole image that a table names, in order of first appearance."""
    keys = [name for name in ("image", *PLANE_COLUMNS) if name in table]
    groups = table.groupby(keys, sort=False, dropna=False)
    return {table_to_refs(rows[keys].head(1))[0]: rows for _, rows in groups}
