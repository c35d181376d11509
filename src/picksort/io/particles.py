"""Particle STAR files, and the stacks that they name."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.io.content import stamp
from picksort.io.images import open_mrc, write_mrc
from picksort.io.inputs import PathLike, absolute
from picksort.io.optics import CTF_LABELS, OpticsTable, read_optics_table
from picksort.io.picks import between_row_orders
from picksort.io.star import write_star

NAME = "rlnImageName"
PIXEL_SIZE = "rlnImagePixelSize"
FLIPPED = "rlnCtfDataArePhaseFlipped"
ORIGINS_YX = ("rlnOriginYAngst", "rlnOriginXAngst")
CLASS = "rlnClassNumber"
FIT = "rlnParticleFigureOfMerit"
ROOT = "picksortRoot"
"""In the optics table: the folders at which names start, joined by ``|``, from the file's folder or absolute."""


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
        folder = self.path.resolve().parent
        bases = [*self.roots, folder, Path.cwd(), *folder.parents[:3]]
        return {name: next((base for base in bases if os.path.isfile(base / name)), None) for name in names}  # noqa: PTH113

    def find(self, names: Iterable[str]) -> dict[str, str | None]:
        """The file that each stack's or micrograph's name leads to, or None."""
        return {name: absolute(base / name) if base else None for name, base in self.starts(names).items()}

    @property
    def members(self) -> pd.DataFrame:
        """Each particle's ``stack`` as named, and its ``index`` there from 0."""
        parts = self.rows[NAME].str.extract(r"^(?:(\d{1,12})@)?(.*)$")
        return pd.DataFrame({"stack": parts[1], "index": parts[0].fillna("1").astype(int) - 1})

    def ctfs(self) -> np.ndarray | None:
        """``(n, 7)`` fields of each particle's CTF, or None if the file has no defocus at all."""
        labels = list(CTF_LABELS.values())
        if not any(label in self for label in labels[:3]):
            return None
        if missing := [label for label in labels if label not in self and label != CTF_LABELS["phase_shift"]]:
            raise PicksortError(
                f"{self.path} has part of a CTF, but no column {', '.join(missing)}. "
                "Add what is missing, or work without the CTF (--no-ctf)."
            )
        values = self.numbers(label for label in labels if label in self).reindex(
            columns=labels, fill_value=0.0
        )
        if not ((values["rlnVoltage"] > 0) & values["rlnAmplitudeContrast"].between(0, 1)).all():
            raise PicksortError(f"{self.path} needs a voltage above 0 and an amplitude contrast from 0 to 1.")
        return values.to_numpy(np.float32)

    def flipped(self) -> np.ndarray:
        """``(n,)``: whether each particle is recorded as phase-flipped."""
        return (
            self.numbers([FLIPPED])[FLIPPED].to_numpy() != 0
            if FLIPPED in self
            else np.zeros(len(self.rows), bool)
        )

    def origins_yx(self) -> np.ndarray:
        """``(n, 2)`` shifts in Å; the particle lies at the box's centre minus its shift."""
        if all(label in self for label in ORIGINS_YX):
            return self.numbers(ORIGINS_YX).to_numpy()
        return np.zeros((len(self.rows), 2))

    def with_rows(self, rows: pd.DataFrame) -> "ParticleTable":
        """Other rows, in the same groups and with the same stacks."""
        return replace(self, rows=rows)

    def with_sizes(self, box: int, pixel_size: float) -> "ParticleTable":
        """The same, with the optics columns that RELION needs beside any poses."""
        sizes = {PIXEL_SIZE: pixel_size, "rlnImageSize": box, "rlnImageDimensionality": 2}
        return replace(self, optics=self.optics.assign(**sizes))


def read_particles(source: PathLike) -> ParticleTable:
    """Read a particle STAR file, or the ``particles.star`` in a folder."""
    path = Path(source) / "particles.star" if Path(source).is_dir() else Path(source)
    star = read_optics_table(path, NAME, PIXEL_SIZE)
    if star.rows.empty:
        raise PicksortError(f"{path} lists no particles.")
    return ParticleTable(star.optics, star.rows, path)


def write_particles(particles: ParticleTable, path: Path) -> None:
    """Write particles with their names unchanged, and record where those start. ``path`` may be anywhere."""
    found = particles.starts(particles.members["stack"].unique()).values()
    roots = list(dict.fromkeys(filter(None, found))) or particles.roots
    folder = path.resolve().parent
    near = [Path(os.path.relpath(root, folder)).as_posix() for root in roots if root.anchor == folder.anchor]
    optics = particles.optics.drop(columns=ROOT, errors="ignore")
    if roots:
        optics[ROOT] = "|".join([*near, *(root.as_posix() for root in roots)])
    write_star({"optics": optics, "particles": particles.rows}, path)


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


def recentred_picks(particles: ParticleTable, moved: np.ndarray) -> pd.DataFrame:
    """Each particle's ``image``, ``x`` and ``y``, with its shift taken out where ``moved`` is true."""
    if "rlnMicrographName" not in particles.rows:
        raise PicksortError(f"{particles.path} has no column rlnMicrographName, so it cannot give examples.")
    names = particles.rows["rlnMicrographName"]
    images = names.map({name: file or name for name, file in particles.find(names.unique()).items()})
    shifts = particles.origins_yx() * (moved / _micrograph_pixel_sizes(particles, images))[:, None]
    y, x = (particles.numbers(["rlnCoordinateY", "rlnCoordinateX"]).to_numpy() - shifts).round(2).T
    return between_row_orders(pd.DataFrame({"image": images.to_numpy(), "x": x, "y": y}))


def _micrograph_pixel_sizes(particles: ParticleTable, images: pd.Series) -> np.ndarray:
    """The original pixel size is the movie's, so it serves only when the micrograph cannot be asked."""
    if "rlnMicrographPixelSize" in particles:
        return particles.numbers(["rlnMicrographPixelSize"]).to_numpy()[:, 0]
    headers = {}
    for image in images.unique():
        with suppress(BadImageError, OSError):
            headers[image] = open_mrc(Path(image))[1]
    sizes, original = images.map(headers).astype(float), "rlnMicrographOriginalPixelSize"
    sizes = sizes.fillna(particles.numbers([original])[original]) if original in particles else sizes
    if sizes.isna().any():
        raise PicksortError(
            f"Recentring needs the micrographs' pixel size: {particles.path} has no rlnMicrographPixelSize."
        )
    return sizes.to_numpy()


class Stacks:
    """The images of a table's particles, read from their stacks when asked for."""

    def __init__(self, particles: ParticleTable) -> None:
        members = particles.members
        self._which, names = members["stack"].factorize()
        self._index, found = members["index"].to_numpy(), particles.find(names)
        if lost := [name for name, file in found.items() if file is None]:
            raise PicksortError(
                f"{len(lost)} of the {len(found)} stacks in {particles.path} cannot be found: {some_of(lost)}. "
                "Run the command in the folder where those names start."
            )
        self.files = [Path(str(file)) for file in found.values()]
        self.stamps = [(str(file), stamp(file)) for file in (particles.path.resolve(), *self.files)]
        """What changes when the table or any stack does."""
        headers = [(images.shape, size) for images, size in map(self._map, range(len(self.files)))]
        self.box = self._one_box([shape for shape, _ in headers])
        held = np.array([shape[0] for shape, _ in headers])[self._which]
        if (beyond := (self._index < 0) | (self._index >= held)).any():
            row = int(beyond.argmax())
            raise PicksortError(
                f"{particles.path} names {particles.rows[NAME].iloc[row]}, but that stack "
                f"holds images 1 to {held[row]}."
            )
        self.pixel_size = _one_pixel_size(particles, [size for _, size in headers])
        """In Å, from the STAR file or else the stacks; None if neither has it."""

    def _map(self, number: int) -> tuple[np.ndarray, float | None]:
        try:
            return open_mrc(self.files[number])
        except BadImageError as error:
            raise PicksortError(f"The stack {self.files[number]} cannot be used: {error}.") from error

    def _one_box(self, shapes: list[tuple[int, ...]]) -> int:
        boxes = {shape[1:]: file.name for shape, file in zip(shapes, self.files, strict=True)}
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
