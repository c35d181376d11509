"""One set of extracted particles, whether its images are in memory or in stacks on disk."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size, check_pixel_size, to_pixels
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.particle_labels import (
    CORRECTED,
    PREMULTIPLIED,
    check_box,
    check_particle_labels,
    envelopes,
    flagged,
    shifts_yx,
)
from picksort.io.particles import (
    DIAMETER,
    ParticleTable,
    Stacks,
    read_particles,
    recentred_picks,
    write_particles,
    write_stack,
)
from picksort.io.stack_folder import note_reader
from picksort.particles.sizes import MASK, MASK_OF_BOX

if TYPE_CHECKING:
    from picksort.particles.methods.stack import Stack

IN_MEMORY = Path("the set of particles")
"""The ``path`` of particles that have no file, as messages name them."""


@dataclass(frozen=True, eq=False, repr=False)
class Particles(ParticleTable):
    """Extracted particles: a table in RELION's terms, and the images that its rows name.

    ``extract``, ``classes`` and ``keep`` give one as ``particles``, and every job on particles takes one in
    place of a STAR file. Images on disk are read only when they are asked for.

    Attributes
    ----------
    rows : pandas.DataFrame
        A row for each particle, with RELION's column names.
    optics : pandas.DataFrame
        A row for each optics group.

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> made = picksort.simulate_micrograph(picksort.Scene(size=(300, 400)))
    >>> picks = pd.DataFrame(made.centres_xy, columns=["x", "y"]).assign(image="0")
    >>> particles = picksort.extract(picks, 48, images=made.pixels, pixel_size=5).particles
    >>> particles.subset([0, 2]).images().shape
    (2, 48, 48)
    """

    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The ``(n, box, box)`` stacks that are in memory, by the name that the rows use."""
    picked: pd.DataFrame | None = None
    """The picks as ``extract`` was given them, with the index of ``rows``. A file does not keep them."""

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"{len(self):,} particles {'in memory' if self.arrays else f'of {self.path}'}"

    def subset(self, rows: np.ndarray | list[int]) -> Self:
        """The particles at these positions, or those for which an ``(n,)`` mask is true. No image is copied."""
        return self.with_rows(self.rows.iloc[rows])

    def images(self, rows: np.ndarray | list[int] | None = None) -> np.ndarray:
        """``(n, box, box)`` float32 images of the particles at these positions; by default of all."""
        return self.stacks.read(np.arange(len(self)) if rows is None else np.asarray(rows))

    def picks(self, recentred: np.ndarray | bool = False) -> pd.DataFrame:
        """Each particle's ``image``, ``x`` and ``y``; where ``recentred``, at the centre that alignment found."""
        picked = None if self.picked is None else self.picked.loc[self.rows.index]
        return recentred_picks(self, np.broadcast_to(recentred, len(self)), picked)

    @property
    def notes(self) -> list[str]:
        """On what the table holds that picksort does not apply. What it would misread is refused."""
        return check_particle_labels(self)

    @cached_property
    def stacks(self) -> Stacks:
        """The reader of the images. Making it checks that every one can be found."""
        return Stacks(self, self.arrays)

    @property
    def identity(self) -> tuple[object, ...]:
        """What changes when the table or any image does, for a journal's settings."""
        tables = (pd.util.hash_pandas_object(table).to_numpy() for table in (self.rows, self.optics))
        return (
            list(self.rows),
            hashlib.sha256(np.concatenate(list(tables)).data).hexdigest(),
            self.stacks.stamps,
        )

    def stack(self, use_ctf: bool = True, pixel_size: float | None = None) -> "Stack":
        """The particles as the methods take them, starting from the shifts that they have."""
        from picksort.particles.methods.stack import Stack

        check_particle_labels(self)
        check_pixel_size(pixel_size)
        ctfs, stacks = self.ctfs() if use_ctf and not flagged(self, CORRECTED).any() else None, self.stacks
        check_box(self, stacks.box)
        if not (pixel_size := pixel_size or stacks.pixel_size):
            raise PicksortError(f"Neither {self.path} nor its stacks record a pixel size. Give `pixel_size`.")
        known = {
            "flipped": self.flipped(),
            "premultiplied": flagged(self, PREMULTIPLIED),
            "offsets_yx": -shifts_yx(self, pixel_size),
        }
        given = {name: values for name, values in known.items() if values.any()}
        return Stack(stacks.read, len(self), stacks.box, pixel_size, ctfs, envelopes=envelopes(self), **given)

    def mask_px(self, stack: "Stack", diameter: Size | None = None) -> float:
        """The width of the round mask in the stack's pixels: as given, or from the diameter that is recorded."""
        if diameter is not None:
            return to_pixels(diameter, stack.pixel_size)
        if DIAMETER not in self:
            return MASK_OF_BOX * stack.box
        return min(round(MASK * float(self.numbers([DIAMETER])[DIAMETER].max()), 1), stack.box)

    def write(self, path: PathLike, outputs: Outputs) -> None:
        """Stage the STAR file. Images that are only in memory go into ``stacks/`` beside it."""
        path, names = Path(path), self.members["stack"].unique()
        own = {name: path.parent / name for name in names if name in self.arrays}
        for name, file in own.items():
            write_stack(self.arrays[name], outputs.stage(file), self.stacks.pixel_size or 0)
        write_particles(self, outputs.stage(path), own)
        note_reader(path, filter(None, (self.find(names) | own).values()))


class HasParticles(Protocol):
    """The result of ``extract``, ``classes`` or ``keep``."""

    @property
    def particles(self) -> Particles: ...


ParticleSource: TypeAlias = PathLike | Particles | HasParticles


def open_particles(source: ParticleSource) -> Particles:
    """The particles of a RELION STAR file, of a folder that holds ``particles.star``, or of an earlier job."""
    if isinstance(source, Particles):
        return source
    if hasattr(source, "particles"):
        return source.particles
    table = read_particles(source)
    return Particles(table.optics, table.rows, table.path)
