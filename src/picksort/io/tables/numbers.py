"""Text as numbers, with a decimal point or comma and perhaps marks between the thousands."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from picksort.core.errors import PicksortError

_MISSING = ["", "nan", "na", "<na>", "n/a", "#n/a"]
_INFINITE = ["inf", "+inf", "-inf", "infinity", "-infinity"]
_LIKE_THOUSANDS = r"[-+]?[1-9]\d{0,2}[%s]\d{3}"


def _style(mark: str, between: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{between} ']\d{{3}})+)"
    return rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}


def plain_floats(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """The values, if every one is a finite number written as programs write them."""
    try:
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).all() else None


def _tidied(text: pd.Series) -> pd.Series:
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("−", "-").str.replace("’", "'")
    return text.str.strip()


def decimal_mark(columns: Sequence[pd.Series], usual: str = ".") -> str:
    """The comma, if some value can only be read with that and none only with a point. ``1,234`` shows neither."""
    if not any(column.str.contains(",", regex=False).any() for column in columns):
        return "."
    marks = set()
    for column in columns:
        if column.str.contains(",", regex=False).any():
            text = _tidied(column)
            point, comma = (text.str.fullmatch(style) for style in _STYLES.values())
            marks |= {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
        elif (column.str.contains(r"\.\d") & ~column.str.fullmatch(_LIKE_THOUSANDS % ".")).any():
            marks.add(".")
    return "." if "." in marks else "," if marks else usual


def to_numbers(column: pd.Series, where: str, required: bool = True, mark: str | None = None) -> pd.Series:
    """A column as finite floats, with NaN for an empty cell unless it is ``required``.

    ``where``, then the index, locates a fault. ``mark`` is the table's decimal mark; by default it is the
    column's own. A value such as ``1,234`` is refused unless its mark is known to be the decimal one.
    """
    if pd.api.types.is_any_real_numeric_dtype(column) and np.isfinite(values := column.astype(float)).all():
        return values
    text = column.astype(str).fillna("")
    if mark != "," and (numbers := plain_floats(pa.array(text))) is not None:
        return pd.Series(numbers, column.index, name=column.name, copy=True)
    if mark is None:
        mark = decimal_mark([text])
    tidy, other = _tidied(text), "." if mark == "," else ","
    usual = tidy.str.fullmatch(_STYLES[mark])
    unclear = tidy.str.fullmatch(_LIKE_THOUSANDS % other)
    plain = _as_plain(tidy, mark, other).where(usual, "nan")
    if (unusual := ~usual & tidy.str.fullmatch(_STYLES[other])).any():
        plain = plain.mask(unusual, _as_plain(tidy, other, mark))
    numbers = pa.array(plain).cast(pa.float64()).to_numpy(zero_copy_only=False)
    bad = unclear | (~np.isfinite(numbers) & (required | ~tidy.str.lower().isin(_MISSING)))
    if bad.any():
        row = int(np.argmax(bad))
        why = "may be thousands or a decimal" if unclear.iloc[row] else "is not a number"
        found = f"'{text.iloc[row][:40]}', which {why}" if text.iloc[row] else "empty"
        raise PicksortError(f"{where} {column.index[row]}: {column.name} is {found}.")
    return pd.Series(numbers, column.index, name=column.name, copy=True)


def any_floats(columns: pd.DataFrame, where: str, usual_mark: str = ".") -> pd.DataFrame:
    """Columns as floats that may be missing or infinite, as another program's are where it failed."""
    text = {name: column.astype(str).fillna("") for name, column in columns.items()}
    mark, numbers = decimal_mark(list(text.values()), usual_mark), {}
    for name, column in text.items():
        infinite = column.str.lower().isin(_INFINITE)
        numbers[name] = to_numbers(column.mask(infinite, ""), where, False, mark).mask(infinite, np.inf)
    return pd.DataFrame(numbers, columns.index)


def number_columns(table: pd.DataFrame, where: str) -> pd.DataFrame:
    """Those columns of text that are mostly numbers, as floats, with NaN for what is missing or infinite."""
    found: dict[str, pd.Series] = {}
    plain = {name: plain_floats(pa.array(text)) for name, text in table.items()}
    for name, text in table.items():
        if plain[name] is None:
            text = text.mask(text.str.lower().isin(_MISSING + _INFINITE), "")
            if not text[text != ""].str.fullmatch("[-−+0-9.,eE \xa0\u202f']+").mean() < 0.5:
                found[name] = text
    texts = {
        name: found.get(name, text)
        for name, text in table.items()
        if name in found or plain[name] is not None
    }
    mark = decimal_mark(list(texts.values())) if found else "."
    numbers = {
        name: to_numbers(text, where, False, mark) if name in found or mark == "," else plain[name]
        for name, text in texts.items()
    }
    return pd.DataFrame(numbers, table.index)


def _as_plain(text: pd.Series, mark: str, between: str) -> pd.Series:
    if text.str.contains(f"[{between} ']").any():
        text = text.str.replace(f"[{between} ']", "", regex=True)
    return text.str.replace(mark, ".")


def as_floats(text: pa.Array | pa.ChunkedArray, name: str, where: str, required: bool = True) -> np.ndarray:
    """``to_numbers`` for an Arrow column whose rows count from 1. It is quick for many small files."""
    if (numbers := plain_floats(text)) is not None:
        return numbers
    return to_numbers(
        pd.Series(pd.array(text, "str"), range(1, len(text) + 1), name=name), where, required
    ).to_numpy()
