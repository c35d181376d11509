"""The columns of a table of picks that go with its particles when they are extracted."""

import re
from pathlib import Path

import pandas as pd

from picksort.io.optics import GROUP, read_optics_table
from picksort.io.particle_labels import CORRECTED, PIXEL_ORIGINS_YX, PREMULTIPLIED
from picksort.io.particles import COORDINATES_YX, DIAMETER, FLIPPED, NAME, PIXEL_SIZE, ROOT
from picksort.io.picks import Picks
from picksort.io.picks.base import NUMERIC
from picksort.io.picks.relion import as_block, listed_files

_OF_EARLIER_IMAGES = [
    *(NAME, "rlnImageOriginalName", PIXEL_SIZE, "rlnImageSize", "rlnImageDimensionality", *PIXEL_ORIGINS_YX),
    *(FLIPPED, PREMULTIPLIED, CORRECTED, DIAMETER, ROOT, GROUP),
]
"""What a table says of the images that were cut before, which would be untrue of the new ones."""


def carried_columns(source: Picks, picks: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Each pick's values under their STAR labels, and which of those labels belong to its optics group.

    ``picks`` are rows of what ``read_picks`` gave for the ``source``, with its extras.
    """
    others = [name for name in picks if name not in ("image", "label", "contrast", *NUMERIC)]
    text = {f"_{_label(name)}": _one_line(picks[name]) for name in others if _label(name)}
    columns, shared = as_block(picks.drop(columns=others).assign(**text)), []
    if (NAME in columns or GROUP in columns) and (path := _particle_file(source)):
        star = read_optics_table(path, COORDINATES_YX[1], PIXEL_SIZE)
        shared = list(star.optics)
        whole = {label: star.column(label).to_numpy()[picks.index] for label in (*star.rows, *shared)}
        columns = pd.DataFrame(whole, picks.index)
    empty = [label for label, column in columns.items() if column.eq("").all()]
    return columns.drop(columns=[*_OF_EARLIER_IMAGES, *empty], errors="ignore"), shared


def _particle_file(source: Picks) -> Path | None:
    """The one STAR file that holds all the picks, if the source is that or an extraction's folder."""
    if isinstance(source, pd.DataFrame):
        return None
    path = Path(source).expanduser()
    path = path / "particles.star" if path.is_dir() else path
    return path if path.suffix.lower() == ".star" and path.is_file() and not listed_files(path) else None


def _label(name: object) -> str:
    return re.sub(r"\W+", "_", str(name)).strip("_")


def _one_line(column: pd.Series) -> pd.Series:
    """A STAR file can hold no line break and no double quote."""
    return column.astype(str).str.replace(r"[\r\n]+", " ", regex=True).str.replace('"', "'")
