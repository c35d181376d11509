"""What a screen knows of each micrograph, and of its picker, classes and map, and where that is kept.

Only these records stay in memory. Picks and particles are read from the disk when they are needed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.io.journal import Journal
from picksort.io.optics import GROUP, into_groups
from picksort.io.particles import MICROGRAPH, NAME
from picksort.io.star_names import star_root
from picksort.io.tables import relative_names
from picksort.particles.particles import Particles
from picksort.picking.apply import ImagePicks

TABLE, PICKS, PARTICLES = "micrographs.csv", "picks.star", "particles.star"
PICKER, REPORT, CLASSES, MAP = "picker.safetensors", "report.html", "classes", "map"
_WORK = ".picksort-screening"
_KEPT = "kept"

Which = Literal["extracted", "placed", "kept"]
"""Particles as they were cut; with their class and pose; or only those that the classes keep."""


@dataclass
class Micrograph:
    """One micrograph, as far as it has come."""

    ref: Ref
    key: str
    """Changes with its file, and with the optics."""
    time: float = 0.0
    """When its file was last changed, in seconds."""
    star_name: str = ""
    fault: str = ""
    """Why it was skipped."""
    pixel_size: float = math.nan
    ice: float = math.nan
    ctf: dict[str, Any] = field(default_factory=dict)
    """Its row of the CTF table, less its name."""
    picker: str = ""
    """The ``name`` of the picker that gave the next five."""
    scan: ImagePicks | None = None
    """What the picker said of it, without the picks themselves."""
    picks: int = 0
    particles: int = 0
    stack: str = ""
    optics: dict[str, Any] = field(default_factory=dict)
    classes: str = ""
    """The ``name`` of the classes that gave the next two."""
    class_sizes: list[int] = field(default_factory=list)
    good: int = 0
    """How many of its particles the classes keep."""


@dataclass(frozen=True)
class PickerRecord:
    """A picking model, and what it was learnt from."""

    name: str
    lesson: str
    """Changes with the examples, the saved model and the settings."""
    model: tuple[dict[str, Any], dict[str, np.ndarray]]
    pixel_size: float
    sample: list[str]
    """The keys of the micrographs that it saw."""
    among: int
    """How many micrographs could be picked at the time."""
    is_final: bool
    """False if more micrographs may give a better one."""
    notes: list[str]


@dataclass(frozen=True)
class ClassesRecord:
    """2D classes, and what they were learnt from."""

    name: str
    picker: str
    sample: list[str]
    among: int
    """How many particles there were at the time."""
    table: dict[str, Any]
    averages: np.ndarray
    pixel_size: float
    notes: list[str]


@dataclass(frozen=True)
class MapRecord:
    """An attempt at a map. Its files are there only if it has a ``resolution``."""

    picker: str
    inputs: str
    """Changes with the particles and the symmetry."""
    among: int
    """How many good particles there were at the time."""
    resolution: float | None
    figures: dict[str, Any]
    notes: list[str]


class SavedWork:
    """The work of a screen, in a hidden folder among its results."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        types = [Micrograph, PickerRecord, ClassesRecord, MapRecord, ImagePicks, Ref]
        self.journal = Journal("screen", types, folder / _WORK)

    def save(self, micrograph: Micrograph) -> None:
        """Keep a record, after the picks and tables that it speaks of."""
        self.journal.save(("micrograph", micrograph.ref.image), micrograph)

    def saved(self, ref: Ref, key: str) -> Micrograph | None:
        """An earlier run's record of a micrograph that has not changed."""
        found = self.journal.load(("micrograph", ref.image))
        if found is None or found.key != key or (found.stack and not (self.folder / found.stack).is_file()):
            return None
        return found

    def save_picks(self, micrograph: Micrograph, picks: ImagePicks) -> None:
        """Keep a micrograph's picks."""
        self.journal.save(("picks", micrograph.ref.image), picks)

    def picks(self, micrograph: Micrograph) -> ImagePicks:
        """The picks of a micrograph that has a ``scan``."""
        return self._needed("picks", micrograph)

    def save_rows(self, micrograph: Micrograph, rows: pd.DataFrame) -> None:
        """Keep a micrograph's particles as they were extracted."""
        self.journal.save(("rows", micrograph.ref.image), as_columns(rows))

    def save_places(self, micrograph: Micrograph, places: pd.DataFrame, kept: np.ndarray) -> None:
        """Keep the columns that the classes add to its particles, and which of those they keep."""
        self.journal.save(("places", micrograph.ref.image), as_columns(places) | {_KEPT: kept})

    def _needed(self, kind: str, micrograph: Micrograph) -> Any:
        if (found := self.journal.load((kind, micrograph.ref.image))) is None:
            raise PicksortError(
                f"The work on {micrograph.ref} is missing from {self.folder / _WORK}. Check that the disk has "
                "room, delete that folder, and start again."
            )
        return found

    def particles(self, micrographs: Sequence[Micrograph], which: Which = "extracted") -> Particles:
        """The particles of some micrographs that all have a ``stack``."""
        optics, groups = optics_groups(micrographs)
        return Particles(optics, self.rows(micrographs, groups, which), (self.folder / PARTICLES).absolute())

    def rows(self, micrographs: Sequence[Micrograph], groups: dict[str, str], which: Which) -> pd.DataFrame:
        """Their rows, with names that start where RELION runs. ``groups`` are from ``optics_groups``."""
        stacks = pd.Series([str(self.folder.resolve() / own.stack) for own in micrographs])
        names, tables = relative_names(stacks, star_root((self.folder / PARTICLES).absolute())), []
        for own, stack in zip(micrographs, names, strict=True):
            members = [f"{number:06d}@{stack}" for number in range(1, own.particles + 1)]
            columns: dict[str, Any] = {NAME: members, MICROGRAPH: own.star_name, GROUP: groups[own.key]}
            columns |= self._needed("rows", own) | (
                self._needed("places", own) if which != "extracted" else {}
            )
            kept, table = columns.pop(_KEPT, None), pd.DataFrame(columns)
            tables.append(table[kept] if which == "kept" else table)
        return pd.concat(tables, ignore_index=True)


def optics_groups(micrographs: Sequence[Micrograph]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The optics table of some micrographs, and each one's group by its key."""
    table = pd.DataFrame([own.optics for own in micrographs], [own.key for own in micrographs])
    optics, groups = into_groups(table, table.columns)
    return optics.reset_index(drop=True), groups[GROUP].to_dict()


def as_columns(table: pd.DataFrame) -> dict[str, Any]:
    """A table in the form that a journal keeps."""
    return {
        str(name): column.to_numpy() if pd.api.types.is_numeric_dtype(column) else column.tolist()
        for name, column in table.items()
    }
