"""Sorting extracted particles into 2D classes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.notes import Skipped, job_notes
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.imaging.device import choose_device
from picksort.io.images import write_mrc
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.particle_labels import PIXEL_ORIGINS_YX
from picksort.io.particles import CLASS, FIT, ORIGINS_YX
from picksort.io.tables import write_table
from picksort.particles.class_notes import class_notes
from picksort.particles.methods.classify import Classes, ClassSettings, classify
from picksort.particles.methods.fixed_classes import Places
from picksort.particles.methods.quality import GOOD
from picksort.particles.methods.stack import Stack
from picksort.particles.particles import Particles, ParticleSource, open_particles
from picksort.particles.plots.class_averages import averages_figure, class_pictures, save_contact_sheet
from picksort.particles.sizes import class_count
from picksort.plotting.notebook import Drawn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FILES = ("particles.star", "classes.mrcs", "classes.csv", "classes.png")
_NO_CTF = "No CTF was used: the particles have no column rlnDefocusU."
_STALE = [
    "rlnAngleRot",
    "rlnAngleTilt",
    "rlnMaxValueProbDistribution",
    "rlnLogLikeliContribution",
    *PIXEL_ORIGINS_YX,
]
"""What an earlier alignment left, which the new angles would contradict."""


@dataclass(frozen=True)
class ClassesResult(Drawn):
    """What ``classes`` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each class: ``class`` (from 1), ``particles``, ``resolution`` (Å), ``quality``, ``auto``
        (1 for a good class, of which there may be none) and ``group`` (1 for the specimen, 2 and up for particles
        of another size or shape, 0 for the rest).
    classes : Classes
        The ``(classes, box, box)`` ``averages``, and each particle's class (``labels``, from 0) and pose.
    particles : Particles
        The input, in its order, with each particle's class, pose and fit.
    diameter_px : float
        Of the mask, in the particles' pixels.
    pixel_size : float
        Of the particles, in Å.
    used_ctf : bool
        Whether the particles had CTFs, and they were used.
    notes : list of str
        What was assumed or doubted.
    """

    table: pd.DataFrame
    classes: Classes
    particles: Particles
    diameter_px: float
    pixel_size: float
    used_ctf: bool
    notes: list[str]
    skipped: list[Skipped] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        """The counts and settings that ``--json`` prints."""
        settings = {"particles": len(self.particles), "diameter": self.diameter_px, "used_ctf": self.used_ctf}
        return settings | {"classes": self.table.to_dict("records")}

    def views(self) -> list["Figure | pd.DataFrame"]:
        """What a notebook shows."""
        pictures = class_pictures(self.classes.averages)
        return [averages_figure(pictures, self.classes.sizes, self.table["auto"].to_numpy()), self.table]

    def write(self, folder: PathLike, outputs: Outputs) -> None:
        """Stage the particles, the averages, the table and the sheet in a folder."""
        star, averages, listing, sheet = (Path(folder, name) for name in _FILES)
        self.particles.write(star, outputs)
        write_mrc(self.classes.averages, outputs.stage(averages), self.pixel_size)
        write_table(self.table, outputs.stage(listing))
        save_contact_sheet(self.classes.averages, self.table, outputs.stage(sheet))


def classes(
    particles: ParticleSource,
    count: int | None = None,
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
    """Align particles and sort them into 2D classes, with no reference. An interrupted run resumes.

    Parameters
    ----------
    particles : path, Particles or result
        A RELION STAR file, a folder that holds ``particles.star``, or what ``extract`` or ``keep`` returned.
    count : int, optional
        How many classes. By default one for 50 particles, from 4 to 50.
    out : path, optional
        The folder for ``particles.star``, ``classes.mrcs``, ``classes.csv`` and the sheet ``classes.png``.
    diameter : float or str, optional
        Of the round mask, in the particles' pixels or as ``"180A"``. By default 1.15 times the diameter that
        ``extract`` recorded, or else 0.85 of the box.
    method : {"likelihood", "msa"}
        ``msa`` aligns, finds eigenimages and clusters.
    use_ctf : bool
        Whether to use the particles' CTFs, if they have any.
    pixel_size : float, optional
        Of the particles, in Å, in place of their own.

    Returns
    -------
    ClassesResult

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> made = picksort.simulate_micrograph(picksort.Scene(size=(300, 400), diameter=30, snr=1))
    >>> picks = pd.DataFrame(made.centres_xy, columns=["x", "y"]).assign(image="0")
    >>> cut = picksort.extract(picks, diameter=30, images=made.pixels, pixel_size=5, rescale=24)
    >>> picksort.classes(cut, 2).classes.averages.shape
    (2, 24, 24)
    """
    source, targets = open_particles(particles), [] if out is None else [Path(out, name) for name in _FILES]
    if not overwrite:
        check_not_inputs(targets, source.path)
    stack, chosen = source.stack(use_ctf, pixel_size), choose_device(device)
    count = class_count(len(source)) if count is None else count
    settings = ClassSettings(count, source.mask_px(stack, diameter), method.lower(), seed)
    journal = Journal(("classes", source.identity, vars(settings), use_ctf, stack.pixel_size, str(chosen)))
    with journal, Outputs(overwrite) as outputs:
        outputs.check(*targets)
        found = classify(stack, settings, chosen, progress, journal)
        table, used_ctf = _class_table(found, stack.pixel_size), stack.ctfs is not None
        lacks_ctf = use_ctf and "rlnDefocusU" not in source
        notes = job_notes(source.notes, [_NO_CTF] if lacks_ctf else [], class_notes(table))
        posed = with_classes(source, found, stack)
        result = ClassesResult(table, found, posed, settings.diameter_px, stack.pixel_size, used_ctf, notes)
        if out is not None:
            result.write(out, outputs)
    return result


def _class_table(found: Classes, pixel_size: float) -> pd.DataFrame:
    columns = {
        "class": np.arange(1, len(found.sizes) + 1),
        "particles": found.sizes,
        "resolution": (found.resolution_px.astype(float) * pixel_size).round(1),
        "quality": found.quality.astype(float).round(3),
        "auto": (found.quality >= GOOD).astype(int),
        "group": found.groups,
    }
    return pd.DataFrame(columns)


def with_classes(source: Particles, found: Classes | Places, stack: Stack) -> Particles:
    """The particles with the class, pose and fit that were found for their ``stack``."""
    y, x = -found.offsets_yx.T.astype(float) * stack.pixel_size
    measured = {"rlnAnglePsi": found.psi_deg, ORIGINS_YX[1]: x, ORIGINS_YX[0]: y, FIT: found.fits}
    columns = {label: values.astype(float).round(3) for label, values in measured.items()}
    rows = source.rows.drop(columns=_STALE, errors="ignore").assign(**{CLASS: found.labels + 1}, **columns)
    return source.with_rows(rows).with_sizes(stack.box, stack.pixel_size)
