"""CSV tables: read as people save them, and written so that a spreadsheet leaves text as text."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEADER_WITHIN = 50
# Text that a spreadsheet would run. A guard that is already there is guarded again, so that it reads back.
_FORMULA = r"'*[=+\-@\t\r]"


def read_text(path: Path) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252."""
    if not path.is_file():
        raise PicksortError(f"There is no file {path}.")
    matches = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1.0)
    if not matches:
        raise PicksortError(f"{path} is not a text file. Save the table as CSV.")
    return str(min(matches, key=lambda match: match.encoding == "cp1252"))


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    numeric: Iterable[str] = (),
    optional: Iterable[str] = (),
) -> pd.DataFrame:
    """Read a table whose header holds the ``required`` columns.

    The separator, a title above the header, empty rows, stray spaces and decimal commas make no difference.
    Columns named in any argument are found in any letter case and come back spelt as asked. ``numeric``
    ones are floats, NaN where empty; all others are text, ``""`` where empty. A required number may not be
    empty. The index is each row's line in the file, for messages.
    """
    path, numeric = Path(path), list(numeric)
    lines = io.StringIO(read_text(path), newline=None)
    separator, names, header_line = _find_header(lines, required, path)
    known = {name.casefold(): name for name in (*required, *numeric, *optional)}
    names = [known.get(name.casefold(), name) for name in names]
    if twice := [name for index, name in enumerate(names) if name and name in names[:index]]:
        raise PicksortError(f"{path} has two columns named '{twice[0]}'.")
    table = _read_rows(lines, separator, names, header_line, path)
    for name in table:
        if name in numeric:
            table[name] = to_numbers(table[name], f"{path}, line", name in required)
        elif (guarded := table[name].str.startswith("'")).any():
            table.loc[guarded, name] = table.loc[guarded, name].str.replace(
                f"^'(?={_FORMULA})", "", regex=True
            )
    return table


def _find_header(lines: io.StringIO, required: Sequence[str], path: Path) -> tuple[str, list[str], int]:
    wanted = {name.casefold() for name in required}
    first = ""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), start=1):
        first = first or line.strip()
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            names = [_unguard(cell.strip()) for cell in cells]
            if any(names) and wanted <= {name.casefold() for name in names}:
                return separator, names, number
    found = f"It begins: {first[:60]!r}" if first else "It is empty."
    raise PicksortError(f"{path} needs a header with the columns {', '.join(required)}. {found}")


def _read_rows(
    lines: io.StringIO, separator: str, names: list[str], header_line: int, path: Path
) -> pd.DataFrame:
    body = lines.read()
    width = max(len(names), 1 + max(line.count(separator) for line in body.split("\n")))
    try:
        # The extra first row fixes the width, and lets a table with no rows be read like any other.
        table = pd.read_csv(
            io.StringIO(f"{separator * width}\n{body}"),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise PicksortError(f"{path} cannot be read as a table: is a quotation mark left open?") from error
    table = table.apply(lambda column: column.str.strip())
    table.index += header_line
    filled = table != ""
    if (beyond := filled.iloc[:, len(names) :].any(axis=1)).any():
        raise PicksortError(
            f"{path}, line {beyond.idxmax()}: more values than the header has columns. "
            f"A value that holds '{separator}' needs quotation marks."
        )
    table = table.loc[filled.any(axis=1), [index for index, name in enumerate(names) if name]]
    table = table.set_axis([name for name in names if name], axis=1)
    header = table.columns.str.casefold()
    suspects = table[table.iloc[:, 0].str.casefold() == header[0]]  # Tables joined end to end repeat it.
    return table.drop([line for line, row in suspects.iterrows() if list(row.str.casefold()) == list(header)])


def to_numbers(column: pd.Series, where: str, required: bool = True) -> pd.Series:
    """Text as finite floats, with a decimal point or comma. ``where``, then the index, locates a fault."""
    text = column.astype(str).fillna("")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    unread = ~np.isfinite(numbers)
    if unread.any():
        has_points = text.str.contains(".", regex=False).any()
        retry = text[unread].str.replace("−", "-")
        retry = retry if has_points else retry.str.replace(",", ".")
        numbers[unread] = pd.to_numeric(retry, errors="coerce")
        bad = ~np.isfinite(numbers) & (required | ~text.str.lower().isin(["", "nan", "na", "<na>"]))
        if bad.any():
            row = int(np.argmax(bad))
            found = f"'{text.iloc[row][:40]}', which is not a number" if text.iloc[row] else "empty"
            raise PicksortError(f"{where} {column.index[row]}: {column.name} is {found}.")
    return numbers


def _unguard(text: str) -> str:
    return text[1:] if re.match(f"'{_FORMULA}", text) else text


def _guard(text: object) -> object:
    return f"'{text}" if isinstance(text, str) and re.match(_FORMULA, text) else text


def relative_names(images: pd.Series, folder: Path) -> pd.Series:
    """Absolute paths as seen from ``folder``, with forward slashes. Other names are unchanged."""
    base = folder.resolve()

    def relative(name: str) -> str:
        path = Path(name)
        return Path(os.path.relpath(path, base)).as_posix() if path.anchor == base.anchor else name

    return images.map({name: relative(name) for name in images.unique()})


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV, with ``image`` relative to the file's folder. Get ``path`` from ``Outputs.stage``."""
    if "image" in table:
        table = table.assign(image=relative_names(table["image"], path.parent))
    table = table.rename(columns=_guard)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map({text: _guard(text) for text in table[name].dropna().unique()})
    table.to_csv(path, index=False, lineterminator="\n")
