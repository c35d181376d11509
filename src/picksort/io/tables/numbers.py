"""Text as numbers, with a decimal point or comma and perhaps marks between the thousands."""

from collections.abc import Container, Sequence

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


def _plain_floats(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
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


def _decimal_mark(columns: Sequence[pd.Series], usual: str = ".") -> str:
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


def to_numbers(
    column: pd.Series, where: str, required: bool = True, mark: str | None = None, finite: bool = True
) -> pd.Series:
    """A column as floats: NaN for an empty cell unless it is ``required``, and inf only if not ``finite``.

    ``where``, then the index, locates a fault. ``mark`` is the table's decimal mark; by default it is the
    column's own. A value such as ``1,234`` is refused unless its mark is known to be the decimal one.
    """
    if pd.api.types.is_any_real_numeric_dtype(column) and np.isfinite(values := column.astype(float)).all():
        return values
    text = column.astype(str).fillna("")
    if mark != "," and (numbers := _plain_floats(pa.array(text))) is not None:
        return pd.Series(numbers, column.index, name=column.name, copy=True)
    if mark is None:
        mark = _decimal_mark([text])
    tidy, other = _tidied(text), "." if mark == "," else ","
    usual = tidy.str.fullmatch(_STYLES[mark])
    unclear = tidy.str.fullmatch(_LIKE_THOUSANDS % other)
    plain = _as_plain(tidy, mark, other).where(usual, "nan")
    if (unusual := ~usual & tidy.str.fullmatch(_STYLES[other])).any():
        plain = plain.mask(unusual, _as_plain(tidy, other, mark))
    numbers = pa.array(plain).cast(pa.float64()).to_numpy(zero_copy_only=False)
    words = tidy.str.lower()
    allowed = ([] if required else _MISSING) + ([] if finite else _INFINITE)
    bad = unclear | ~(np.isfinite(numbers) | words.isin(allowed))
    if bad.any():
        row = int(np.argmax(bad))
        why = "may be thousands or a decimal" if unclear.iloc[row] else "is not a number"
        found = f"'{text.iloc[row][:40]}', which {why}" if text.iloc[row] else "empty"
        raise PicksortError(f"{where} {column.index[row]}: {column.name} is {found}.")
    return pd.Series(numbers, column.index, name=column.name).mask(words.isin(_INFINITE).to_numpy(), np.inf)


def table_numbers(
    table: pd.DataFrame, where: str, required: Container[str] = (), usual_mark: str = ".", finite: bool = True
) -> pd.DataFrame:
    """``to_numbers`` for columns that share a decimal mark. A failed fit may not be ``finite``."""
    text = {str(name): column.astype(str).fillna("") for name, column in table.items()}
    mark = _decimal_mark(list(text.values()), usual_mark)
    numbers = {name: to_numbers(own, where, name in required, mark, finite) for name, own in text.items()}
    return pd.DataFrame(numbers, table.index)


def number_columns(table: pd.DataFrame, where: str) -> pd.DataFrame:
    """Those columns of text that are mostly numbers, as floats, with NaN for what is missing or infinite."""
    numeric = [name for name, text in table.items() if _is_mostly_numbers(text)]
    return table_numbers(table[numeric], where, finite=False).replace(np.inf, np.nan)


def _is_mostly_numbers(text: pd.Series) -> bool:
    if _plain_floats(pa.array(text)) is not None:
        return True
    filled = text[~text.str.lower().isin(_MISSING + _INFINITE)]
    return filled.empty or bool(filled.str.fullmatch("[-−+0-9.,eE \xa0\u202f']+").mean() >= 0.5)


def _as_plain(text: pd.Series, mark: str, between: str) -> pd.Series:
    if text.str.contains(f"[{between} ']").any():
        text = text.str.replace(f"[{between} ']", "", regex=True)
    return text.str.replace(mark, ".")


def as_floats(text: pa.Array | pa.ChunkedArray, name: str, where: str, required: bool = True) -> np.ndarray:
    """``to_numbers`` for an Arrow column whose rows count from 1. It is quick for many small files."""
    if (numbers := _plain_floats(text)) is not None:
        return numbers
    column = pd.Series(pd.array(text, "str"), range(1, len(text) + 1), name=name)
    return to_numbers(column, where, required).to_numpy()
