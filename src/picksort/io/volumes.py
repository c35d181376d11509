"""3D maps in MRC files, and the poses and halves that a particle STAR file records."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from picksort.core.errors import BadImageError, PicksortError
from picksort.io.images import open_mrc
from picksort.io.images.mrc import mrc_header
from picksort.io.inputs import PathLike
from picksort.io.particle_labels import PIXEL_ORIGINS_YX
from picksort.io.particles import CLASS, FIT, NAME, ORIGINS_YX, ParticleTable

ANGLES = ("rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi")
HALF = "rlnRandomSubset"
SCORE = "rlnLogLikeliContribution"
_STALE = [CLASS, FIT, SCORE, *PIXEL_ORIGINS_YX, "rlnMaxValueProbDistribution", "rlnNrOfSignificantSamples"]
_LEAST_SIDE = 8

Table = TypeVar("Table", bound=ParticleTable)
_MOST_STRETCH = 1.01


@dataclass(frozen=True)
class MapFile:
    """A map as its file holds it."""

    path: Path
    voxels: np.ndarray
    """``[z, y, x]``, not yet read into memory."""
    pixel_size: float | None
    """In Å."""

    def read(self) -> np.ndarray:
        """The voxels as float32. A map that is flat, or not finite, is refused."""
        voxels = np.array(self.voxels, np.float32, order="C")
        if not np.isfinite(voxels).all():
            raise PicksortError(f"The map {self.path} has voxels that are NaN or infinite.")
        if not voxels.any():
            raise PicksortError(f"The map {self.path} is blank.")
        return voxels


def open_map(source: PathLike, pixel_size: float | None = None) -> MapFile:
    """Open an MRC or CCP4 map. Axes that the header permutes are put in order, which keeps the map's hand."""
    path = Path(source)
    if not path.is_file():
        raise PicksortError(f"There is no map file {path}.")
    try:
        voxels, recorded = open_mrc(path)
    except BadImageError as error:
        raise PicksortError(f"The map {path} cannot be used: {error}.") from error
    if min(voxels.shape) < _LEAST_SIDE or path.suffix.lower() == ".mrcs":
        raise PicksortError(
            f"{path} holds images, not a 3D map: it is {' x '.join(map(str, voxels.shape[::-1]))}."
        )
    header = mrc_header(path)
    _check_voxels(header, path)
    axes = np.array([header["maps"], header["mapr"], header["mapc"]])
    ordered = voxels.transpose(np.argsort(-axes)) if set(axes) == {1, 2, 3} else voxels
    return MapFile(path, ordered, pixel_size or recorded)


def _check_voxels(header: np.void, path: Path) -> None:
    """A crystallographic map may be sampled on any cell. Zeros in a header say nothing."""
    sides = [header["cella"][axis] / header[f"m{axis}"] for axis in "xyz" if header[f"m{axis}"] > 0]
    sides, angles = [side for side in sides if side > 0], [angle for angle in header["cellb"].item() if angle]
    if (sides and max(sides) > _MOST_STRETCH * min(sides)) or not np.allclose(angles, 90, atol=0.5):
        raise PicksortError(
            f"The voxels of {path} are not cubes: its header gives {' x '.join(f'{side:.3g}' for side in sides)} Å "
            f"at angles of {', '.join(f'{angle:g}' for angle in angles)}°. Resample it on a cubic grid, or correct "
            "its header."
        )


def read_angles(particles: ParticleTable) -> np.ndarray:
    """``(n, 3)``: each particle's rot, tilt and psi, in degrees."""
    advice = "Run 'picksort refine' to find the poses."
    if missing := [label for label in ANGLES if label not in particles]:
        raise PicksortError(f"{particles.path} has no 3D poses: it lacks {', '.join(missing)}. {advice}")
    angles = particles.numbers(ANGLES).to_numpy()
    if not angles[:, :2].any():
        raise PicksortError(f"{particles.path} has no 3D poses: every rot and tilt is 0. {advice}")
    return angles


def read_halves(particles: ParticleTable) -> np.ndarray | None:
    """0 or 1 for each particle; None if the file does not divide them in two."""
    if HALF not in particles:
        return None
    halves = particles.numbers([HALF])[HALF].to_numpy()
    if len(np.unique(halves)) == 1:
        return None
    if not (known := np.isin(halves, (1, 2))).all():
        raise PicksortError(
            f"In {particles.path}, {particles.rows[NAME].iloc[known.argmin()]} has {HALF} "
            f"{halves[known.argmin()]:g}, not 1 or 2. Correct that column, or remove it to draw new halves."
        )
    return halves.astype(int) - 1


def with_poses(particles: Table, angles: np.ndarray, origins_yx: np.ndarray, halves: np.ndarray) -> Table:
    """The table with new angles in degrees, shifts in Å and halves from 0, less what those would contradict."""
    values = np.c_[angles, origins_yx[:, ::-1]].round(3)
    columns = dict(zip((*ANGLES, *ORIGINS_YX[::-1]), values.T, strict=True))
    rows = particles.rows.drop(columns=_STALE, errors="ignore")
    return particles.with_rows(rows.assign(**columns, **{HALF: halves + 1}))
