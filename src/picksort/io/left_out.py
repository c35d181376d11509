"""A table of the images that a job should leave out."""

from collections.abc import Iterable
from pathlib import Path

from picksort.core.reference import PLANE_COLUMNS, Ref, table_to_refs
from picksort.io.inputs import PathLike
from picksort.io.resolver import resolve_column
from picksort.io.tables import read_table


def read_left_out(path: PathLike, known: Iterable[str]) -> frozenset[Ref]:
    """The images that a table's ``image`` column names. A row that gives no plane is a whole file."""
    table = read_table(path, ["image"], PLANE_COLUMNS)
    table = table[[name for name in ("image", *PLANE_COLUMNS) if name in table]]
    return frozenset(table_to_refs(table.assign(image=resolve_column(table["image"], Path(path), known))))
