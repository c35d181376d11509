"""Tables: read as people and spreadsheets save them, and written so that a spreadsheet leaves text as text."""

from picksort.io.tables.numbers import as_floats, number_columns, table_numbers, to_numbers
from picksort.io.tables.reading import TABLE_SUFFIXES, find_header, read_table, with_our_names
from picksort.io.tables.text import read_text, read_utf8
from picksort.io.tables.writing import relative_names, write_table

__all__ = [
    "TABLE_SUFFIXES",
    "as_floats",
    "find_header",
    "number_columns",
    "read_table",
    "read_text",
    "read_utf8",
    "relative_names",
    "table_numbers",
    "to_numbers",
    "with_our_names",
    "write_table",
]
