"""One round of 2D classes, as its folder has it."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.images import open_mrc
from picksort.io.particles import MICROGRAPH
from picksort.io.resolver import resolve_column
from picksort.io.tables import read_table
from picksort.particles.keep import ClassMembers, class_members
from picksort.particles.particles import Particles, open_particles
from picksort.particles.plots.class_averages import class_pictures
from picksort.plotting.display import for_display, jpeg
from picksort.workbench.images.pyramid import smoothed

_COLUMNS = ["class", "particles", "resolution", "quality", "auto"]
_SMOOTHING = 1 / 48
"""Of a member's picture, as a share of its box. Raw particles show little but noise."""


class Round:
    """Reads what ``classes`` wrote. Classes are numbered from 1, and particles by their row from 0."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table: pd.DataFrame = read_table(folder / "classes.csv", ["class"], _COLUMNS).astype(
            {"class": int, "particles": int, "auto": bool}
        )
        self.filled = self.table[self.table["particles"] > 0]
        """The classes that have members."""

    @cached_property
    def averages(self) -> np.ndarray:
        """``(classes, box, box)``, as 8-bit pictures on one scale."""
        return class_pictures(np.array(open_mrc(self.folder / "classes.mrcs")[0]))

    def average(self, number: int) -> bytes:
        """A class average as JPEG."""
        if not 1 <= number <= len(self.averages):
            raise PicksortError(f"There is no class {number}.")
        return jpeg(self.averages[number - 1])

    @cached_property
    def members(self) -> ClassMembers:
        """Each particle's class and fit."""
        return class_members(self.particles, self.table)

    def micrographs(self, known: list[str]) -> pd.Series:
        """Each particle's micrograph, by its name among the ``known`` images."""
        return resolve_column(self.particles.rows[MICROGRAPH], self.particles.path, known)

    def particle(self, row: int) -> bytes:
        """A particle as JPEG, smoothed."""
        if not 0 <= row < len(self.particles):
            raise PicksortError("There is no such particle.")
        pixels = self.particles.images([row])
        return jpeg(for_display(smoothed(pixels, _SMOOTHING * pixels.shape[-1])))

    @cached_property
    def particles(self) -> Particles:
        """All that were classified."""
        return open_particles(self.folder)
