"""Files as text, and the guard that keeps a spreadsheet from running text as a formula."""

import re
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.limits import check_text_file

_CELL_START = r"""((?:^|[,;|\t\r\n])[ "]*)"""
"""Where a spreadsheet may start a cell, if it splits rows at another separator than ours."""
_FORMULA = r"('*[=+\-@])"
"""A guard that is already there is guarded again, so that it reads back."""


def read_utf8(path: Path) -> bytes:
    """A file saved as UTF-8, UTF-16 or Windows-1252, as UTF-8 with Unix line ends and no NUL."""
    check_text_file(path)
    content = path.read_bytes()
    if not content.isascii():
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        if decoded.unicode_markup is None or decoded.contains_replacement_characters:
            raise PicksortError(f"{path} is not a text file. Save a table as CSV or .xlsx.")
        content = decoded.unicode_markup.encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.replace(b"\0", b"")


def read_text(path: Path) -> str:
    """The text of a file, as ``read_utf8`` reads it."""
    return read_utf8(path).decode()


def guarded(text: pd.Series) -> pd.Series:
    """Text with an apostrophe before whatever a spreadsheet would run."""
    return text.str.replace(_CELL_START + _FORMULA, r"\1'\2", regex=True)


def unguarded(text: pd.Series) -> pd.Series:
    """The inverse of ``guarded``."""
    has_guard = text.str.contains("'", regex=False).any()
    return text.str.replace(f"{_CELL_START}'{_FORMULA}", r"\1\2", regex=True) if has_guard else text


def guard_kept(text: str) -> str:
    """Text for a workbook, whose cells need no guard: an apostrophe that looks like one gets one, to read back."""
    return re.sub(f"{_CELL_START}(?='){_FORMULA}", r"\1'\2", text)
