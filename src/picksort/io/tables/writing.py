"""Writing a table that a spreadsheet opens safely."""

import os
from functools import cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from picksort.io.tables.text import guarded
from picksort.io.tables.workbooks import write_workbook

_CELLS_AT_ONCE = 1 << 20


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
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    step = max(1, _CELLS_AT_ONCE // max(1, table.shape[1]))
    with path.open("ab" if append else "wb") as file:
        if not append:
            file.write(
                f"{separator.join(_cells(table.columns.astype(str).to_series()).to_pylist())}\n".encode()
            )
        for start in range(0, len(table), step):
            columns = [_cells(column) for _, column in table.iloc[start : start + step].items()]
            file.write(joined_lines(columns, separator))


def joined_lines(columns: list[pa.Array], separator: str) -> bytes:
    """Columns of text as lines, each with its line end. A missing value is empty."""
    if not columns or not len(columns[0]):
        return b""
    between, end = (pa.scalar(mark, pa.large_string()) for mark in (separator, "\n"))
    columns = [column.cast(pa.large_string()) for column in columns]
    lines = pc.binary_join_element_wise(*columns, between, null_handling="replace")
    lines = lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines
    return (
        pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), end)[0].as_buffer().to_pybytes()
        + b"\n"
    )


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype == object and pd.api.types.infer_dtype(column) in (
        "floating",
        "integer",
        "mixed-integer-float",
    ):
        column = pd.to_numeric(column)
    if pd.api.types.is_any_real_numeric_dtype(column):
        return pa.array(column).cast(pa.large_string())
    codes, distinct = column.astype(str).factorize()
    text = guarded(pd.Series(distinct))
    if (special := text.str.contains('[",\t\r\n]')).any():
        text = text.mask(special, '"' + text.str.replace('"', '""') + '"')
    return pa.array(text.array.take(codes, allow_fill=True))
