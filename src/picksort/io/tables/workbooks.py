"""Excel workbooks in and out."""

import csv
import datetime
import io
import warnings
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.limits import open_archive
from picksort.io.tables.text import guard_kept

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_MOST_ROWS, _MOST_COLUMNS = 1 << 20, 1 << 14


def sheets_as_csv(path: Path) -> dict[str, bytes]:
    """Each visible sheet as UTF-8 CSV, with cells as the spreadsheet shows them but at full precision."""
    from openpyxl.reader.excel import ExcelReader

    with (
        open_archive(path, "an Excel workbook") as archive,
        warnings.catch_warnings(),
        path.open("rb") as file,
    ):
        warnings.simplefilter("ignore")  # About styles and validation rules, which are not read.
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        members = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        return {
            sheet.title: _as_csv(sheet, _merged_ranges(archive, members[sheet.title]), path)
            for sheet in reader.wb.worksheets
            if sheet.sheet_state == "visible"
        }


def _merged_ranges(archive: zipfile.ZipFile, member: str) -> list[str]:
    """openpyxl's streaming reader leaves these out."""
    ranges = []
    with archive.open(member) as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                ranges.append(element.attrib["ref"])
            element.clear()
    return ranges


def _as_csv(sheet: Any, merged: list[str], path: Path) -> bytes:
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # Some programs record the wrong extent.
    rows: list[dict[int, str]] = []
    for row in sheet.iter_rows():
        rows.append({index: _shown(cell) for index, cell in enumerate(row) if cell.value is not None})
        if len(rows) > _MOST_ROWS:
            raise PicksortError(f"{path} is damaged: it has more rows than a workbook can.")
    for left, top, _, bottom in map(range_boundaries, merged):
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
        cell = WriteOnlyCell(sheet, guard_kept(ILLEGAL_CHARACTERS_RE.sub("", value)))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    sheet.append([cell_of(str(name)) for name in table.columns])
    for row in table.itertuples(index=False):
        sheet.append([cell_of(value) for value in row])
    book.save(path)
