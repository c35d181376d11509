"""Picks in and out, in our CSV and in other programs' formats.

In memory, picks are a table with ``image``, ``x`` and ``y``, and perhaps ``score``, ``label`` and more.
"""

from picksort.io.picks.base import between_row_orders
from picksort.io.picks.junk import JUNK, is_junk, without_junk
from picksort.io.picks.reading import Picks, read_picks
from picksort.io.picks.writing import picks_files, write_picks

__all__ = [
    "JUNK",
    "Picks",
    "between_row_orders",
    "is_junk",
    "picks_files",
    "read_picks",
    "without_junk",
    "write_picks",
]
