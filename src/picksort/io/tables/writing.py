"""Writing a table that a spreadsheet opens safely."""

import os
from functools import cache
from pathlib import Path

import pandas as pd

from picksort.io.tables.text import guarded
from picksort.io.tables.workbooks import write_workbook


def relative_names(images: pd.Series, folder: Path) -> pd.Series:
    """Absolute paths as seen from ``folder``, with forward slashes and their links kept. Others are unchanged."""
    base = folder.resolve()

    @cache
    def prefix(parent: str) -> str | None:
        own = Path(parent)
        if own.anchor != base.anchor:
            return None
        shared = next(above for above in (own, *own.parents) if base.is_relative_to(os.path.realpath(above)))
        way = Path(os.path.relpath(shared.resolve(), base), own.relative_to(shared)).as_posix()
        return "" if way == "." else f"{way}/"

    def relative(name: str) -> str:
        parent, file = os.path.split(name)
        return name if (start := prefix(parent)) is None else start + file

    codes, names = images.factorize()
    renamed = pd.array([relative(name) for name in names], "str").take(codes, allow_fill=True)
    return pd.Series(renamed, images.index, name=images.name)


def write_table(table: pd.DataFrame, path: Path, append: bool = False) -> None:
    """Write UTF-8 CSV, or ``.tsv`` or ``.xlsx``, with ``image`` relative to the file's folder.

    Get ``path`` from ``Outputs.stage``. ``append`` adds rows to a text table with the same columns.
    """
    if "image" in table:
        table = table.assign(image=relative_names(table["image"], path.parent))
    if path.suffix.lower() == ".xlsx":
        write_workbook(table, path)
        return
    cells = pd.DataFrame({number: _cells(column) for number, (_, column) in enumerate(table.items())})
    cells.columns = guarded(table.columns.astype(str).to_series())
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    cells.to_csv(
        path, sep=separator, index=False, header=not append, mode="a" if append else "w", lineterminator="\n"
    )


def _cells(column: pd.Series) -> pd.Series:
    """Text that is guarded, or numbers, with no decimal point if all are whole."""
    if pd.api.types.infer_dtype(column) not in ("floating", "integer", "mixed-integer-float"):
        return guarded(column.astype(str))
    numbers = pd.to_numeric(column)
    known = numbers.dropna().astype(float)
    return numbers.astype("Int64") if ((known % 1 == 0) & (known.abs() < 1e15)).all() else numbers
