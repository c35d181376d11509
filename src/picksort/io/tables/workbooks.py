"""Excel workbooks in and out."""

import csv
import datetime
import io
import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.limits import open_archive

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_MOST_ROWS, _MOST_COLUMNS = 1 << 20, 1 << 14
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')


def sheets_as_csv(path: Path) -> dict[str, bytes]:
    """Each visible sheet as UTF-8 CSV, with cells as the spreadsheet shows them but at full precision."""
    import openpyxl

    with open_archive(path, "an Excel workbook"), warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # About styles and validation rules, which are not read.
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        return {
            sheet.title: _as_csv(sheet, path) for sheet in book.worksheets if sheet.sheet_state == "visible"
        }


def _as_csv(sheet: Any, path: Path) -> bytes:
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # Some programs record the wrong extent.
    rows: list[dict[int, str]] = []
    for row in sheet.iter_rows():
        rows.append({index: _shown(cell) for index, cell in enumerate(row) if cell.value is not None})
        if len(rows) > _MOST_ROWS:
            raise PicksortError(f"{path} is damaged: it has more rows than a workbook can.")
    with sheet._get_source() as source:  # The streaming reader leaves out merged ranges.
        merged = _MERGED.findall(source.read())
    for left, top, _, bottom in (range_boundaries(cells.decode()) for cells in merged):
        if 0 < top <= len(rows) and (value := rows[top - 1].get(left - 1)):
            for below in filter(None, rows[top:bottom]):
                below[left - 1] = value
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([row.get(index, "") for index in range(max(row, default=-1) + 1)] for row in rows)
    return text.getvalue().encode()


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value % 1 == 0:
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)


def write_workbook(table: pd.DataFrame, path: Path) -> None:
    """Write one sheet, whose text cells are marked as text."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) >= _MOST_ROWS or table.shape[1] > _MOST_COLUMNS:
        raise PicksortError(f"A workbook cannot hold {len(table):,} x {table.shape[1]:,} cells. Write .csv.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("picksort")

    def cell_of(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        # An apostrophe that only looks like a guard gets one, so that it reads back.
        cell = WriteOnlyCell(sheet, re.sub(r"^('+[=+\-@\t\r])", r"'\1", ILLEGAL_CHARACTERS_RE.sub("", value)))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    sheet.append([cell_of(str(name)) for name in table.columns])
    for row in table.itertuples(index=False):
        sheet.append([cell_of(value) for value in row])
    book.save(path)
