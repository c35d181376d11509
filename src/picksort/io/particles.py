"""Particle STAR files, and the stacks that they name."""

import os
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import mrcfile
import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import TIFF_SUFFIXES, some_of
from picksort.io.content import stamp
from picksort.io.file_names import absolute
from picksort.io.images import known_layouts, open_mrc, write_mrc
from picksort.io.inputs import PathLike
from picksort.io.optics import CTF_LABELS, OpticsTable, read_optics_table
from picksort.io.particle_labels import flagged, values_or
from picksort.io.picks import between_row_orders
from picksort.io.resolver import name_roots
from picksort.io.star import write_star
from picksort.io.star_names import as_stack_members, star_root
from picksort.io.tables import relative_names

NAME = "rlnImageName"
PIXEL_SIZE = "rlnImagePixelSize"
FLIPPED = "rlnCtfDataArePhaseFlipped"
ORIGINS_YX = ("rlnOriginYAngst", "rlnOriginXAngst")
CLASS = "rlnClassNumber"
FIT = "rlnParticleFigureOfMerit"
MICROGRAPH = "rlnMicrographName"
MICROGRAPH_PIXEL_SIZE = "rlnMicrographPixelSize"
COORDINATES_YX = ("rlnCoordinateY", "rlnCoordinateX")
DIAMETER = "picksortParticleDiameter"
"""In the optics table: the particles' diameter, in the pixels of their stacks."""
ROOT = "picksortRoot"
"""In the optics table: the folders at which names start, joined by ``|``, from the file's folder or absolute."""

_MEMBER = r"^(?:(\d{1,12})@)?(.*?)(?::mrcs?)?$"
"""An image's number and its stack. RELION reads a stack named ``.mrc`` only with the ending ``:mrcs``."""
_MOST_LINKS = 20


@dataclass(frozen=True)
class ParticleTable(OpticsTable):
    """The particles of a STAR file."""

    @property
    def roots(self) -> list[Path]:
        """The folders that the file records for its names."""
        listed = "|".join(self.optics[ROOT].unique()).split("|") if ROOT in self.optics else []
        return list(dict.fromkeys((self.path.resolve().parent / name).resolve() for name in listed))

    def starts(self, names: Iterable[str]) -> dict[str, Path | None]:
        """The folder from which each name leads to a file: a recorded one, the file's own, the working one."""
        bases = [*self.roots, *name_roots(self.path)]
        return {name: next((base for base in bases if os.path.isfile(base / name)), None) for name in names}  # noqa: PTH113

    def find(self, names: Iterable[str]) -> dict[str, str | None]:
        """The file that each stack's or micrograph's name leads to, or None."""
        return {name: absolute(base / name) if base else None for name, base in self.starts(names).items()}

    @property
    def members(self) -> pd.DataFrame:
        """Each particle's ``stack`` as named, and its ``index`` there from 0."""
        parts = self.rows[NAME].str.extract(_MEMBER)
        return pd.DataFrame({"stack": parts[1], "index": parts[0].fillna("1").astype(int) - 1})

    def ctfs(self) -> np.ndarray | None:
        """``(n, 7)`` fields of each particle's CTF, or None if the file has no defocus at all."""
        labels = list(CTF_LABELS.values())
        if not any(label in self for label in labels[:3]):
            return None
        if missing := [label for label in labels if label not in self and label != CTF_LABELS["phase_shift"]]:
            raise PicksortError(
                f"{self.path} has part of a CTF, but no column {', '.join(missing)}. "
                "Add what is missing, or work without the CTF: `use_ctf=False`."
            )
        return self.checked_ctfs().to_numpy(np.float32)

    def flipped(self) -> np.ndarray:
        """``(n,)``: whether each particle is recorded as phase-flipped."""
        return flagged(self, FLIPPED)

    def origins_yx(self) -> np.ndarray:
        """``(n, 2)`` shifts in Å; the particle lies at the box's centre minus its shift."""
        return values_or(self, dict.fromkeys(ORIGINS_YX, 0.0))

    def with_rows(self, rows: pd.DataFrame) -> Self:
        """Other rows, in the same groups and with the same stacks."""
        return replace(self, rows=rows)

    def with_sizes(self, box: int, pixel_size: float) -> Self:
        """The same, with the optics columns that RELION needs beside any poses."""
        sizes = {PIXEL_SIZE: pixel_size, "rlnImageSize": box, "rlnImageDimensionality": 2}
        rows = self.rows.drop(columns=list(sizes), errors="ignore")
        return replace(self, optics=self.optics.assign(**sizes), rows=rows)


def read_particles(source: PathLike) -> ParticleTable:
    """Read a particle STAR file, or the ``particles.star`` in a folder."""
    path = Path(source) / "particles.star" if Path(source).is_dir() else Path(source)
    star = read_optics_table(path, NAME, PIXEL_SIZE)
    if star.rows.empty:
        raise PicksortError(f"{path} lists no particles.")
    return ParticleTable(star.optics, star.rows, path)


def write_particles(particles: ParticleTable, path: Path, beside: Container[str] = ()) -> ParticleTable:
    """Write particles so that RELION, run in their project or else beside the file, finds their stacks.

    Names are kept, since other programs match them as text, and the file records where they start. Where a
    stack's name would lead nowhere, a link makes it lead there; only if that cannot be is the name changed.
    The stacks named in ``beside`` are being written with the file. Gives the table as it was written.
    """
    root, rows, stacks = star_root(path.absolute()).resolve(), particles.rows, particles.members["stack"]
    starts = particles.starts(name for name in stacks.unique() if name not in beside)
    known = {name: start for name, start in starts.items() if start}
    _link_folders(_astray(known, root), root)
    files = {name: str(start / name) for name, start in _astray(known, root).items()}
    files |= {name: str(path.resolve().parent / name) for name in stacks.unique() if name in beside}
    if files:
        renamed = stacks.map(relative_names(pd.Series(files), root)).fillna(stacks)
        rows = rows.assign(**{NAME: rows[NAME].str.extract(r"^(\d+@)")[0].fillna("") + renamed})
    rows = rows.assign(**{NAME: as_stack_members(rows[NAME])})
    micrographs = particles.starts(rows[MICROGRAPH].unique() if MICROGRAPH in rows else [])
    bases = [start for name, start in (starts | micrographs).items() if not Path(name).is_absolute()]
    roots = [root, *filter(None, bases), *([] if all(bases) else particles.roots)]
    optics = _with_roots(particles.optics, list(dict.fromkeys(roots)), path.resolve().parent)
    write_star({"optics": optics, "particles": rows}, path)
    return ParticleTable(optics, rows, path)


def _astray(starts: Mapping[str, Path], root: Path) -> dict[str, Path]:
    """Those of the names that do not lead from ``root`` to the file that they mean."""
    return {
        name: start for name, start in starts.items() if (root / name).resolve() != (start / name).resolve()
    }


def _link_folders(starts: Mapping[str, Path], root: Path) -> None:
    """Link the first part of each name into ``root``, where nothing has that name yet."""
    heads = {Path(name).parts[0]: start for name, start in starts.items()}
    if len(heads) > _MOST_LINKS:
        return
    for head, start in heads.items():
        with suppress(OSError, ValueError):
            (root / head).symlink_to(os.path.relpath((start / head).resolve(), root), (start / head).is_dir())


def _with_roots(optics: pd.DataFrame, roots: list[Path], folder: Path) -> pd.DataFrame:
    """Each root is given from the file's folder and in full, so that either the file or all of it can move."""
    if roots == [folder]:
        return optics.drop(columns=ROOT, errors="ignore")
    near = [Path(os.path.relpath(root, folder)) for root in roots if root.anchor == folder.anchor]
    far = [root for root in roots if root != folder]
    return optics.assign(**{ROOT: "|".join(root.as_posix() for root in (*near, *far))})


def open_stack(path: Path) -> tuple[np.ndarray, float | None]:
    """``open_mrc`` for a stack of particles, without which a job cannot go on."""
    try:
        return open_mrc(path)
    except BadImageError as error:
        raise PicksortError(f"The stack {path} cannot be used: {error}.") from error


def write_stack(images: np.ndarray, path: Path, pixel_size: float) -> None:
    """Write ``(n, box, box)`` float32 images. ``write_mrc`` spends most of its time on the header's statistics."""
    write_mrc(images[:1], path, pixel_size)
    rows = images.reshape(len(images), -1)
    mean = rows.mean(axis=1).mean(dtype=float)
    with mrcfile.open(path, "r+") as mrc:
        header = mrc.header
        header.nz, header.dmin, header.dmax, header.dmean = len(images), images.min(), images.max(), mean
        header.rms = np.sqrt(max(np.vecdot(rows, rows).mean(dtype=float) / rows.shape[1] - mean**2, 0))
    with path.open("ab") as file:
        file.write(rows[1:].data)


def recentred_picks(
    particles: ParticleTable, moved: np.ndarray, picked: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Each particle's ``image``, ``x`` and ``y``, moved to the centre that its shift gives where ``moved`` is true.

    ``picked`` are the same places in our own coordinates, if they are at hand.
    """
    if MICROGRAPH not in particles.rows:
        raise PicksortError(f"{particles.path} has no column {MICROGRAPH}, so it cannot give examples.")
    places = particles.numbers(COORDINATES_YX).to_numpy()
    if picked is None:
        names = particles.rows[MICROGRAPH]
        images = names.map({name: file or name for name, file in particles.find(names.unique()).items()})
        picked = between_row_orders(pd.DataFrame({"image": images, "x": places[:, 1], "y": places[:, 0]}))
    # A box is cut at whole pixels, and the shift starts from there.
    sizes = _micrograph_pixel_sizes(particles, picked["image"])
    y, x = (np.trunc(places) - particles.origins_yx() / sizes[:, None] - places).T * moved
    y = np.where(picked["image"].str.lower().str.endswith(TIFF_SUFFIXES), -y, y)
    return picked.assign(x=(picked["x"] + x).round(2), y=(picked["y"] + y).round(2)).reset_index(drop=True)


def _micrograph_pixel_sizes(particles: ParticleTable, images: pd.Series) -> np.ndarray:
    """The original pixel size is the movie's, so it serves only when the micrograph cannot be asked."""
    if MICROGRAPH_PIXEL_SIZE in particles:
        return particles.numbers([MICROGRAPH_PIXEL_SIZE]).to_numpy()[:, 0]
    headers = {image: layout.pixel_size for image in images.unique() for layout in known_layouts(image)[:1]}
    sizes, original = images.map(headers).astype(float), "rlnMicrographOriginalPixelSize"
    sizes = sizes.fillna(particles.numbers([original])[original]) if original in particles else sizes
    if sizes.isna().any():
        raise PicksortError(
            f"Recentring needs the micrographs' pixel size: {particles.path} has no rlnMicrographPixelSize."
        )
    return sizes.to_numpy()


class Stacks:
    """The images of a table's particles, read on demand from their stacks, or from ``arrays`` of those names."""

    def __init__(self, particles: ParticleTable, arrays: Mapping[str, np.ndarray] | None = None) -> None:
        members, self._arrays = particles.members, arrays or {}
        self._which, self._names = members["stack"].factorize()
        self._index = members["index"].to_numpy()
        found = particles.find(name for name in self._names if name not in self._arrays)
        if lost := [name for name, file in found.items() if file is None]:
            raise PicksortError(
                f"{len(lost)} of the {len(found)} stacks in {particles.path} cannot be found: {some_of(lost)}. "
                "Run the command in the folder where those names start, or extract those particles again."
            )
        self.files = {name: Path(str(file)) for name, file in found.items()}
        self.stamps = [(str(file), stamp(file)) for file in self.files.values()]
        """What changes when any stack on disk does."""
        headers = [(images.shape, size) for images, size in map(self._map, range(len(self._names)))]
        self.box = self._one_box([shape for shape, _ in headers])
        held = np.array([shape[0] for shape, _ in headers])[self._which]
        if (beyond := (self._index < 0) | (self._index >= held)).any():
            row = int(beyond.argmax())
            raise PicksortError(
                f"{particles.path} names {particles.rows[NAME].iloc[row]}, but that stack "
                f"holds images 1 to {held[row]}."
            )
        if (whole := (held > 1) & ~particles.rows[NAME].str.match(r"\d+@").to_numpy()).any():
            raise PicksortError(
                f"{particles.path} names the whole of {particles.rows[NAME].iloc[whole.argmax()]}, which holds "
                "several images. picksort takes one 2D image for each particle, named as 1@stack.mrcs."
            )
        self.pixel_size = _one_pixel_size(particles, [size for _, size in headers])
        """In Å, from the STAR file or else the stacks; None if neither has it."""

    def _map(self, number: int) -> tuple[np.ndarray, float | None]:
        if (name := self._names[number]) in self._arrays:
            return self._arrays[name], None
        return open_stack(self.files[name])

    def _one_box(self, shapes: list[tuple[int, ...]]) -> int:
        boxes = {shape[1:]: Path(name).name for shape, name in zip(shapes, self._names, strict=True)}
        described = some_of(f"{width} x {height} in {name}" for (height, width), name in boxes.items())
        if len(boxes) > 1 or shapes[0][1] != shapes[0][2]:
            raise PicksortError(
                f"The particles need one square box size, but have {described}. Extract them again."
            )
        return shapes[0][1]

    def read(self, rows: np.ndarray) -> np.ndarray:
        """``(n, box, box)`` float32 images of the particles at these positions in the table."""
        images = np.empty((len(rows), self.box, self.box), np.float32)
        which = self._which[rows]
        for number in np.unique(which).tolist():
            # Mapped afresh each time, so that the pages of a huge stack do not stay in this process's memory.
            images[which == number] = self._map(number)[0][self._index[rows[which == number]]]
        return images


def _one_pixel_size(particles: ParticleTable, headers: list[float | None]) -> float | None:
    sizes = particles.numbers([PIXEL_SIZE])[PIXEL_SIZE].unique() if PIXEL_SIZE in particles else headers
    known = sorted({float(size) for size in sizes if size and size > 0})
    if known and known[-1] > 1.005 * known[0]:
        raise PicksortError(
            f"The particles in {particles.path} have mixed pixel sizes, from {known[0]:g} to {known[-1]:g} Å. "
            "Extract them at one size."
        )
    return known[0] if known else None
