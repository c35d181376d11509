"""STAR files as named tables of text.

Values stay text until a caller asks for numbers, so a name such as ``001`` and columns that we do not use
are written back exactly as they were read.
"""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.formats.tables import read_text, to_numbers

_BLOCK = re.compile(r"^[ \t]*data_(\S*)[ \t]*(?:#.*)?$", re.MULTILINE)
_LOOP = re.compile(r"^[ \t]*loop_\s*((?:(?:_|#).*(?:\n\s*|\Z))*)", re.MULTILINE)
_LABEL = re.compile(r"^[ \t]*_(\S+)[ \t]*(.*)$", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#.*$|[ \t]#[^\"'\n]*$", re.MULTILINE)
_QUOTED = re.compile(r"\"[^\"\n]*\"|(?<!\S)'([^\n]*?)'(?!\S)")
_NEEDS_QUOTES = r"[\s#]|^$|^['_]|^data_|^loop_"


def read_star(path: Path) -> dict[str, pd.DataFrame]:
    """Each block of a STAR file by name, without ``data_``. A block with no loop is a table of one row."""
    pieces = _BLOCK.split(read_text(path).replace("\r\n", "\n"))
    if len(pieces) == 1:
        raise PicksortError(f"{path} is not a STAR file: it has no data_ block.")
    return {name: _read_block(body, path) for name, body in zip(pieces[1::2], pieces[2::2], strict=True)}


def _read_block(body: str, path: Path) -> pd.DataFrame:
    loop = _LOOP.search(body)
    pairs = _LABEL.findall(loop[1] if loop else _COMMENT.sub("", body))
    labels = [label for label, _ in pairs]
    if len(set(labels)) < len(labels):
        raise PicksortError(f"{path} names a column twice.")
    rows = body[loop.end() :] if loop else " ".join(value for _, value in pairs)
    if "#" in rows:
        rows = _COMMENT.sub("", rows)
    if "'" in rows:
        rows = _QUOTED.sub(lambda found: found[0] if found[1] is None else f'"{found[1]}"', rows)
    if not rows.strip():
        return pd.DataFrame(columns=labels, dtype=str)
    uneven = PicksortError(f"{path} is damaged or cut short: its rows do not all have {len(labels)} values.")
    try:
        table = pd.read_csv(io.StringIO(rows), sep=r"\s+", header=None, dtype=str, na_filter=False)
    except pd.errors.ParserError as error:
        raise uneven from error
    # The parser pads a short row with empty text, which only "" can rightly give.
    if table.shape[1] != len(labels) or (table.iloc[:, -1] == "").sum() > rows.count('""'):
        raise uneven
    table.index += 1
    return table.set_axis(labels, axis=1)


def star_numbers(table: pd.DataFrame, labels: Iterable[str], path: Path) -> pd.DataFrame:
    """The named columns of a block as floats. A missing column or a value that is no number is refused."""
    labels = list(labels)
    if missing := [label for label in labels if label not in table]:
        raise PicksortError(f"{path} has no column {', '.join(missing)}.")
    return pd.DataFrame({label: to_numbers(table[label], f"{path}, row") for label in labels})


def write_star(blocks: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write tables as the loops of a RELION 3.1+ STAR file. Floats are rounded to six decimals."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for name, table in blocks.items():
            file.write(f"\n# version 30001\n\ndata_{name}\n\nloop_\n")
            file.writelines(f"_{label} #{number}\n" for number, label in enumerate(table.columns, start=1))
            columns = [_as_words(table[label]) for label in table.columns]
            file.writelines(" ".join(row) + "\n" for row in zip(*columns, strict=True))
            file.write("\n")


def _as_words(column: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(column):
        return [f"{value:.6f}" for value in column.tolist()]
    text = column.astype(str).fillna("")
    odd = text[text.str.contains(f'"|{_NEEDS_QUOTES}')].unique()
    if unwritable := [value for value in odd if re.search(r'["\r\n]', value)]:
        raise PicksortError(
            f"A STAR file cannot hold {unwritable[0]!r}: it has a line break or a double quote."
        )
    return text.mask(text.isin(odd), '"' + text + '"').tolist() if len(odd) else text.tolist()
