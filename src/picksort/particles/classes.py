"""Sorting extracted particles into 2D classes."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.imaging.device import choose_device
from picksort.io.images import write_mrc
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.particles import (
    CLASS,
    FIT,
    ORIGINS_YX,
    ParticleTable,
    Stacks,
    read_particles,
    write_particles,
)
from picksort.io.tables import write_table
from picksort.particles.methods.classify import Classes, ClassSettings, classify
from picksort.particles.methods.quality import GOOD
from picksort.particles.methods.stack import Stack
from picksort.particles.plots.class_averages import class_pictures, save_contact_sheet
from picksort.particles.stacks import mask_px, open_stack
from picksort.plotting.notebook import Drawn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FILES = ("particles.star", "classes.mrcs", "classes.csv", "classes.png")
_STALE = ["rlnAngleRot", "rlnAngleTilt", "rlnMaxValueProbDistribution", "rlnLogLikeliContribution"]
"""What an earlier alignment left, which the new angles would contradict."""


@dataclass(frozen=True)
class ClassesResult(Drawn):
    """What ``classes`` found."""

    table: pd.DataFrame
    """A row for each class: ``class`` (from 1), ``particles``, ``resolution``, ``quality`` and ``auto``."""
    classes: Classes
    """The averages, and each particle's class (from 0) and pose, in the order of the input."""
    diameter_px: float
    pixel_size: float
    used_ctf: bool

    def views(self) -> list["Figure | pd.DataFrame"]:
        """What a notebook shows."""
        from picksort.particles.plots.class_averages import averages_figure

        pictures = class_pictures(self.classes.averages)
        return [averages_figure(pictures, self.classes.sizes, self.table["auto"].to_numpy()), self.table]


def classes(
    particles: PathLike,
    count: int,
    out: PathLike | None = None,
    *,
    diameter: Size | None = None,
    method: str = "likelihood",
    use_ctf: bool = True,
    pixel_size: float | None = None,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> ClassesResult:
    """Align and classify particles with no reference.

    Parameters
    ----------
    particles
        A RELION STAR file, or a folder that holds ``particles.star``.
    count
        How many classes.
    out
        The folder for ``particles.star``, ``classes.mrcs``, ``classes.csv`` and the sheet ``classes.png``.
    diameter
        Of the circular mask, in the stack's pixels or as ``"180A"``. By default 0.85 of the box.
    method
        ``likelihood``, or ``msa`` for alignment, eigenimages and clustering.
    use_ctf
        Whether to use the file's CTFs, if it has any.
    """
    source, targets = read_particles(particles), [] if out is None else [Path(out, name) for name in _FILES]
    if not overwrite:
        check_not_inputs(targets, source.path)
    stacks = Stacks(source)
    stack = open_stack(source, use_ctf, pixel_size, stacks)
    diameter_px = mask_px(stack, diameter)
    settings = ClassSettings(count, diameter_px, method.lower(), seed)
    chosen = choose_device(device)
    journal = Journal(("classes", stacks.stamps, vars(settings), use_ctf, stack.pixel_size, str(chosen)))
    with journal, Outputs(overwrite) as outputs:
        outputs.check(*targets)
        found = classify(stack, settings, chosen, progress, journal)
        table = _class_table(found, stack.pixel_size)
        if targets:
            star, averages, listing, sheet = map(outputs.stage, targets)
            write_particles(_posed(source, found, stack), star)
            write_mrc(found.averages, averages, stack.pixel_size)
            write_table(table, listing)
            save_contact_sheet(found.averages, table, sheet)
    return ClassesResult(table, found, diameter_px, stack.pixel_size, stack.ctfs is not None)


def _class_table(found: Classes, pixel_size: float) -> pd.DataFrame:
    columns = {
        "class": np.arange(1, len(found.sizes) + 1),
        "particles": found.sizes,
        "resolution": (found.resolution_px.astype(float) * pixel_size).round(1),
        "quality": found.quality,
        "auto": (found.quality >= GOOD).astype(int),
    }
    return pd.DataFrame(columns)


def _posed(source: ParticleTable, found: Classes, stack: Stack) -> ParticleTable:
    y, x = (-found.offsets_yx * stack.pixel_size).round(3).T
    poses = {
        CLASS: found.labels + 1,
        "rlnAnglePsi": found.psi_deg.round(3),
        ORIGINS_YX[1]: x,
        ORIGINS_YX[0]: y,
    }
    rows = source.rows.drop(columns=_STALE, errors="ignore").assign(**poses, **{FIT: found.fits.round(3)})
    return source.with_rows(rows).with_sizes(stack.box, stack.pixel_size)
