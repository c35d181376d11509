"""Where each particle lies, and which way it faces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Poses:
    """The poses of ``n`` particles."""

    matrices: np.ndarray
    """``(n, 3, 3)``: each takes the map's ``(x, y, z)`` to the image's. Its last row is the viewing direction."""
    offsets_yx: np.ndarray
    """``(n, 2)``: where the map's origin lies, in pixels from the place that the stack's own offsets give."""

    def __len__(self) -> int:
        return len(self.matrices)

    def __getitem__(self, rows: np.ndarray | slice) -> "Poses":
        return Poses(self.matrices[rows], self.offsets_yx[rows])

    def mirrored(self, which: np.ndarray) -> "Poses":
        """The poses that give the other hand, ``V(-r)``, for the particles where ``which`` is true."""
        signs = np.where(which[:, None], np.array([-1, -1, 1], np.float32), np.float32(1))
        return Poses(self.matrices * signs[:, :, None], self.offsets_yx)


def about(axis: Sequence[float] | np.ndarray, angle: float | np.ndarray) -> np.ndarray:
    """``(..., 3, 3)`` right-handed rotations of vectors about one axis, by angles in radians."""
    cross = np.cross(np.eye(3), np.divide(axis, np.linalg.norm(axis)))
    angle = np.asarray(angle)[..., None, None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def from_euler(angles_deg: np.ndarray) -> np.ndarray:
    """RELION's ``(n, 3, 3)`` matrices from its ``(n, 3)`` angles: rot, tilt and psi.

    Examples
    --------
    >>> from_euler(np.array([[20, 50, 110]]))[0, 0].round(3).tolist()
    [-0.528, 0.808, 0.262]
    """
    rot, tilt, psi = -np.radians(angles_deg).T
    return about((0, 0, 1), psi) @ about((0, 1, 0), tilt) @ about((0, 0, 1), rot)


def to_euler(matrices: np.ndarray) -> np.ndarray:
    """The inverse of ``from_euler``. The tilt is from 0 to 180 degrees, the others from -180 to 180."""
    x, y, z = matrices[:, 2].T.astype(float)
    angles = np.degrees([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z), 0 * z]).T
    in_plane = matrices @ from_euler(angles).transpose(0, 2, 1)  # This holds at the poles too.
    angles[:, 2] = np.degrees(np.arctan2(in_plane[:, 0, 1], in_plane[:, 0, 0]))
    return angles


def random_rotations(count: int, rng: np.random.Generator) -> np.ndarray:
    """``(count, 3, 3)``, spread evenly over all rotations."""
    angles = rng.uniform(-1, 1, (count, 3))
    return from_euler(np.c_[180 * angles[:, 0], np.degrees(np.arccos(angles[:, 1])), 180 * angles[:, 2]])
