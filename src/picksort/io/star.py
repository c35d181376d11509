"""STAR files as named tables of text.

Values stay text until a caller asks for numbers, so a name such as ``001`` and columns that we do not use
are written back exactly as they were read.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from picksort.core.errors import PicksortError
from picksort.io.tables import read_utf8, to_numbers

_BLOCK = re.compile(rb"data_(?<!\Sdata_)(\S*)[ \t]*(?:#.*)?$", re.MULTILINE)
_LINE = re.compile(rb"\S.*")
_WORD = re.compile(r""""([^"]*)"|'(.{0,4096}?)'(?!\S)|(#.*)|(\S+)""", re.ASCII)
_NEEDS_QUOTES = r"""[ \t\r\n\f\v#"]|^$|^['_]|^data_|^loop_"""
_HIDDEN = b"\n#picksort "
_BYTES_AT_ONCE = 1 << 22
_ROWS_AT_ONCE = 1 << 16


def read_star(path: Path) -> dict[str, pd.DataFrame]:
    """Each block of a STAR file by name, without ``data_``. A block with no loop is a table of one row.

    Rows count from 1. A cryoSPARC ``.cs`` file gives the blocks that RELION would have written.
    """
    if path.suffix.lower() == ".cs":
        from picksort.io.cryosparc import as_star_blocks

        tables = {name: _as_text(table) for name, table in as_star_blocks(path).items()}
    else:
        tables = {name: table.to_pandas() for name, table in read_blocks(path).items()}
    return {name: table.set_axis(range(1, len(table) + 1)) for name, table in tables.items()}


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({label: pd.array(_unquoted_words(column), "str") for label, column in table.items()})


def read_blocks(path: Path, wanted: Collection[str] | None = None) -> dict[str, pa.Table]:
    """``read_star`` as Arrow tables. Only the ``wanted`` columns are kept, which saves time and memory."""
    content = read_utf8(path).replace(_HIDDEN, b"\n")
    starts = [found for found in _BLOCK.finditer(content) if _begins_line(content, found.start())]
    if not starts:
        raise PicksortError(f"{path} is not a STAR file: it has no data_ block.")
    ends = [*(found.start() for found in starts[1:]), len(content)]
    blocks: dict[str, pa.Table] = {}
    for found, end in zip(starts, ends, strict=True):
        if (name := found[1].decode()) in blocks:
            raise PicksortError(f"{path} has two blocks named data_{name[:40]}. Were two files joined?")
        blocks[name] = _read_block(content, found.end(), end, wanted, path)
    return blocks


def _begins_line(content: bytes, position: int) -> bool:
    return not content[max(0, position - 80) : position].rpartition(b"\n")[2].strip()


def _words(line: str) -> list[str]:
    return [double or single or bare for double, single, comment, bare in _WORD.findall(line) if not comment]


def _read_block(content: bytes, start: int, end: int, wanted: Collection[str] | None, path: Path) -> pa.Table:
    labels, values, in_loop, rows_start = list[str](), list[str](), False, end
    for line in _LINE.finditer(content, start, end):
        if line[0].startswith(b"loop_") and not in_loop:
            labels, in_loop = [], True
        elif line[0].startswith(b"_"):
            label, *words = _words(line[0].decode())
            labels.append(label[1:])
            values.append(" ".join(words))
        elif not line[0].startswith(b"#"):
            rows_start = line.start()
            break
    if len(set(labels)) < len(labels):
        raise PicksortError(f"{path} names a column twice.")
    kept = {label: index for index, label in enumerate(labels) if wanted is None or label in wanted}
    if not in_loop and rows_start == end:
        return pa.table(
            {label: pa.array([values[index]], pa.large_string()) for label, index in kept.items()}
        )
    columns: dict[str, list[pa.Array]] = {label: [] for label in kept}
    for piece in _pieces(content, rows_start, end):
        rows = split_rows(piece)
        if not in_loop or (np.diff(rows.offsets.to_numpy()) != len(labels)).any():
            raise PicksortError(
                f"{path} is damaged or cut short: its rows do not all have {len(labels)} values."
            )
        for label, index in kept.items():
            columns[label].append(rows.values.take(np.arange(index, len(rows.values), len(labels))))
    return pa.table({label: pa.chunked_array(parts, pa.large_string()) for label, parts in columns.items()})


def _pieces(content: bytes, start: int, end: int) -> Iterator[bytes]:
    while start < end:
        stop = content.find(b"\n", start + _BYTES_AT_ONCE, end) + 1 or end
        yield content[start:stop]
        start = stop


def split_rows(text: bytes) -> pa.ListArray:
    """The words of each line that has any, with quotes and ``#`` comments as in a STAR file."""
    if b'"' in text or b"'" in text or b"#" in text:
        # The usual comment, before the next block, need not slow all rows.
        text = re.sub(rb"\n#.*", b"", text)
        if b'"' in text or b"'" in text or b"#" in text:
            rows = list(filter(None, map(_words, text.decode().split("\n"))))
            return pa.array(rows, pa.list_(pa.large_string()))
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text], pa.large_string()), "\n").values)
    return pc.ascii_split_whitespace(lines.filter(pc.binary_length(lines).cast(pa.bool_())))


def star_numbers(table: pd.DataFrame, labels: Iterable[str], path: Path) -> pd.DataFrame:
    """The named columns of a block as floats. A missing column or a value that is no number is refused."""
    labels = list(labels)
    if missing := [label for label in labels if label not in table]:
        raise PicksortError(f"{path} has no column {', '.join(missing)}.")
    return pd.DataFrame({label: to_numbers(table[label], f"{path}, row") for label in labels})


def write_star(blocks: Mapping[str, pd.DataFrame], path: Path, version: int | None = 30001) -> None:
    """Write tables as the loops of a STAR file, by default for RELION 3.1+. Floats get six decimals."""
    with path.open("wb") as file:
        for name, table in blocks.items():
            file.write(loop_header(name, table.columns, version))
            _write_rows(table, file)


def append_rows(table: pd.DataFrame, path: Path) -> None:
    """Add rows to the last loop of a file from ``write_star``. They must have its columns, in its order."""
    with path.open("rb+") as file:
        file.seek(-1, os.SEEK_END)  # The blank line that ends the loop.
        _write_rows(table, file)


def _write_rows(table: pd.DataFrame, file: BinaryIO) -> None:
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = table.iloc[start : start + _ROWS_AT_ONCE]
        file.write(joined_lines([as_words(column) for _, column in rows.items()], " "))
    file.write(b"\n")


def joined_lines(columns: list[pa.Array], separator: str) -> bytes:
    """Columns of text as lines, each with its line end. A missing value is empty."""
    if not columns or not len(columns[0]):
        return b""
    between, end = (pa.scalar(mark, pa.large_string()) for mark in (separator, "\n"))
    columns = [column.cast(pa.large_string()) for column in columns]
    lines = pc.binary_join_element_wise(*columns, between, null_handling="replace")
    lines = lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines
    whole = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), end)[0]
    return whole.as_buffer().to_pybytes() + b"\n"


def hidden(block: bytes) -> bytes:
    """A block as comments, which other programs pass over and ``read_blocks`` reads."""
    return b"".join(_HIDDEN + line for line in block.splitlines() if line) + b"\n"


def loop_header(name: str, labels: Iterable[str], version: int | None = 30001) -> bytes:
    """The lines that come before a loop's rows."""
    listed = "".join(f"_{label} #{number}\n" for number, label in enumerate(labels, start=1))
    comment = f"\n# version {version}\n" if version else ""
    return f"{comment}\ndata_{name}\n\nloop_\n{listed}".encode()


def _unquoted_words(column: pd.Series) -> pa.Array:
    if not pd.api.types.is_float_dtype(column):
        return pa.array(column.astype(str).fillna(""))
    values = column.to_numpy(float, na_value=np.nan)
    if not (np.abs(values) < 1e9).all():
        return pa.array([f"{value:.6f}" for value in values.tolist()], pa.large_string())
    millionths = pa.array(np.rint(values * 1e6).astype(np.int64))
    return millionths.view(pa.decimal64(18, 6)).cast(pa.large_string())


def as_words(column: pd.Series) -> pa.Array:
    """A column's values as a STAR file spells them."""
    words = _unquoted_words(column)
    if pd.api.types.is_numeric_dtype(column):
        return words
    odd = pc.filter(distinct := words.unique(), pc.match_substring_regex(distinct, _NEEDS_QUOTES))
    if not len(odd):
        return words
    if unwritable := [value for value in odd.to_pylist() if re.search('["\r\n]', value)]:
        raise PicksortError(
            f"A STAR file cannot hold {unwritable[0]!r}: it has a line break or a double quote."
        )
    quote, nothing = (pa.scalar(text, words.type) for text in ('"', ""))
    return pc.if_else(pc.is_in(words, odd), pc.binary_join_element_wise(quote, words, quote, nothing), words)
