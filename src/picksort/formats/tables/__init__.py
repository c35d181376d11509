"""Tables: read as people and spreadsheets save them, and written so that a spreadsheet leaves text as text."""

from picksort.formats.tables.numbers import as_floats, number_columns, to_numbers
from picksort.formats.tables.reading import TABLE_SUFFIXES, find_header, read_table
from picksort.formats.tables.text import read_text, read_utf8
from picksort.formats.tables.writing import relative_names, write_table

__all__ = [
    "TABLE_SUFFIXES",
    "as_floats",
    "find_header",
    "number_columns",
    "read_table",
    "read_text",
    "read_utf8",
    "relative_names",
    "to_numbers",
    "write_table",
]
