"""Reading a table as people save it."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from picksort.core.errors import PicksortError
from picksort.io.tables.numbers import table_numbers
from picksort.io.tables.text import read_utf8, unguarded
from picksort.io.tables.workbooks import WORKBOOK_SUFFIXES, sheets_as_csv

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_MOST_COLUMNS = 50_000
_LAST_LINE = "\x03"


@dataclass(frozen=True)
class Header:
    """Where a table starts in a text."""

    names: list[str]
    separator: str
    line: int
    """From 1."""
    end: int
    """The number of bytes before the first row."""


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    numeric: Iterable[str] = (),
    optional: Iterable[str] = (),
    finite: bool = True,
) -> pd.DataFrame:
    """Read a text table, or the sheet of a workbook, whose header holds the ``required`` columns.

    The separator, a title above the header, empty rows, stray spaces and decimal commas make no difference.
    Columns named in any argument are found in any letter case, with spaces or underscores, and come back spelt
    as asked. ``numeric`` ones are floats, NaN where empty; all others are text, ``""`` where empty. A required
    number may not be empty, nor any infinite, unless ``finite`` is False. The index is each row's line in the file.
    """
    path, numeric = Path(path), list(numeric)
    content, header = _find_table(path, required)
    known = {_key(name): name for name in (*required, *numeric, *optional)}
    names = [known.get(_key(name), name) for name in header.names]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise PicksortError(f"{path} has two columns named '{twice[0]}'.")
    table = _without_filler(_read_cells(content, header, path), names, header)
    usual_mark = "," if header.separator == ";" else "."
    numbers = table_numbers(
        table.filter(numeric), f"{path}, line", required if finite else (), usual_mark, finite
    )
    columns = {name: numbers[name] if name in numbers else unguarded(text) for name, text in table.items()}
    return pd.DataFrame(columns, copy=False)


def with_our_names(
    frame: pd.DataFrame, required: Sequence[str], optional: Iterable[str], what: str
) -> pd.DataFrame:
    """A caller's table, numbered from 0, with these columns found in any letter case. ``what`` is for messages."""
    ours = {*required, *optional}
    table = frame.rename(columns=lambda name: low if (low := str(name).strip().lower()) in ours else name)
    if missing := [name for name in required if name not in table]:
        raise PicksortError(f"{what} has no column {', '.join(missing)}.")
    return table.reset_index(drop=True)


def _key(name: str) -> str:
    return name.casefold().replace(" ", "").replace("_", "")


def _find_table(path: Path, required: Sequence[str]) -> tuple[bytes, Header]:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise PicksortError(
            f"{path} is a kind of workbook that picksort cannot read. Save it as .xlsx or CSV."
        )
    texts = sheets_as_csv(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else {"": read_utf8(path)}
    found = {sheet: header for sheet, text in texts.items() if (header := find_header(text, required))}
    filled = [
        sheet for sheet, header in found.items() if texts[sheet][header.end : header.end + 4096].strip(b",\n")
    ]
    if len(filled) > 1:
        raise PicksortError(
            f"{path} has such a table in both the sheets '{filled[0]}' and '{filled[1]}'. Keep one, or join them."
        )
    if found:
        sheet = next(iter(filled or found))
        return texts[sheet], found[sheet]
    first = next(iter(texts.values()), b"")[:4096].decode(errors="ignore").strip().partition("\n")[0]
    begins = f"It begins: {first[:60]!r}" if first else "It is empty."
    raise PicksortError(f"{path} needs a header with the columns {', '.join(required)}. {begins}")


def find_header(content: bytes, required: Sequence[str]) -> Header | None:
    """The first of a UTF-8 text's opening lines that names the ``required`` columns, in any letter case."""
    wanted, end = set(map(_key, required)), 0
    for number, raw in enumerate(islice(io.BytesIO(content), _HEADER_WITHIN), start=1):
        end += len(raw)
        line = raw[: 1 << 22].decode(errors="ignore")
        lowered = _key(line)
        if not all(name in lowered for name in wanted):
            continue
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            names = [cell.strip() for cell in cells]
            if any(names) and wanted <= set(map(_key, names)) and len(names) <= _MOST_COLUMNS:
                return Header(unguarded(pd.Series(names, dtype=str)).tolist(), separator, number, end)
    return None


def _read_cells(content: bytes, header: Header, path: Path) -> pa.Table:
    """A row for each line after the header. A text with quotes or uneven rows is evened out first."""
    if content.find(b'"', header.end) < 0:
        try:
            return _parse(memoryview(content)[header.end :], header)
        except pa.ArrowInvalid:
            pass
    return _parse(_evened_out(content, header, path), header)


def _parse(body: bytes | memoryview, header: Header) -> pa.Table:
    names = [str(index) for index in range(len(header.names))]
    own = pa.BufferOutputStream()  # Arrow's threads must hold none of Python's memory when Python exits.
    own.write(body)
    return pyarrow.csv.read_csv(
        own.getvalue(),
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )


def _evened_out(content: bytes, header: Header, path: Path) -> bytes:
    source, even, width = io.BytesIO(content), io.StringIO(), len(header.names)
    source.seek(header.end)
    lines = chain(map(bytes.decode, source), [_LAST_LINE])
    writer = csv.writer(even, delimiter=header.separator, lineterminator="\n")
    rows, row = csv.reader(lines, delimiter=header.separator, skipinitialspace=True), []
    open_quote = PicksortError(f"{path} cannot be read as a table: is a quotation mark left open?")
    try:
        for row in rows:
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise PicksortError(
                    f"{path}, line {header.line + rows.line_num}: more values than the header has columns. "
                    f"A value that holds '{header.separator}' needs quotation marks."
                )
            is_empty = row == [_LAST_LINE] or not any(row)
            writer.writerow([] if is_empty else row[:width] + [""] * (width - len(row)))
    except csv.Error as error:
        raise open_quote from error
    if row != [_LAST_LINE]:
        raise open_quote
    return even.getvalue().encode()


def _without_filler(cells: pa.Table, names: list[str], header: Header) -> pd.DataFrame:
    """The named columns, stripped, less empty rows and the headers of tables joined end to end."""
    columns = {
        name: pc.utf8_trim_whitespace(text) for name, text in zip(names, cells.columns, strict=True) if name
    }
    spelt, first_line = dict(zip(names, header.names, strict=True)), header.line + 1
    empty, repeated = np.ones((2, len(cells)), bool)
    for name, text in columns.items():
        if empty.any():
            empty &= pc.equal(text, "").to_numpy()
        if repeated.any():
            repeated &= pc.equal(pc.utf8_lower(text), spelt[name].lower()).to_numpy()
    table = pa.table(columns).to_pandas().set_axis(range(first_line, first_line + len(cells)))
    return table[~(empty | repeated)] if (empty | repeated).any() else table
