"""Picks in and out, in our CSV and in other programs' formats.

In memory, picks are a table with ``image``, ``x`` and ``y``, and perhaps ``score``, ``label`` and more.
"""

from picksort.formats.picks.base import between_row_orders
from picksort.formats.picks.junk import JUNK, is_junk, without_junk
from picksort.formats.picks.reading import Picks, read_picks
from picksort.formats.picks.relion import star_root
from picksort.formats.picks.writing import picks_files, write_picks

__all__ = [
    "JUNK",
    "Picks",
    "between_row_orders",
    "is_junk",
    "picks_files",
    "read_picks",
    "star_root",
    "without_junk",
    "write_picks",
]
