"""Point groups, with their axes where RELION has them."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from picksort.core.errors import PicksortError
from picksort.volumes.methods.poses import about, from_euler

_GOLDEN = (1 + math.sqrt(5)) / 2
_HIGHEST_FOLD = 99
_X, _Z, _DIAGONAL = (1, 0, 0), (0, 0, 1), (1, 1, 1)
_Axes = list[tuple[int, tuple[float, ...]]]
_CUBIC: dict[str, _Axes] = {
    "T": [(3, _Z), (2, (0, math.sqrt(2), 1))],
    "O": [(4, _Z), (3, _DIAGONAL)],
    "I1": [(2, _Z), (3, _DIAGONAL), (5, (0, 1, _GOLDEN))],
    "I2": [(2, _Z), (3, _DIAGONAL), (5, (1, 0, _GOLDEN))],
}


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A group of rotations. The poses ``A`` and ``A @ S`` give the same image for each member ``S``.

    Examples
    --------
    >>> Symmetry.named("d2").order
    4
    """

    name: str
    matrices: np.ndarray
    """``(order, 3, 3)``, the identity first."""

    @classmethod
    def named(cls, name: str) -> "Symmetry":
        """Cn (on z), Dn (with a 2-fold on x), T, O, I1 or I2. Plain I is I2."""
        word = str(name).strip().upper()
        found = re.fullmatch(r"([CD])([0-9]{1,3})", word)
        if found and 1 <= int(found[2]) <= _HIGHEST_FOLD:
            axes: _Axes = [(int(found[2]), _Z), *([(2, _X)] if found[1] == "D" else [])]
        elif word in (*_CUBIC, "I"):
            axes = _CUBIC.get(word, _CUBIC["I2"])
        else:
            raise PicksortError(
                f"There is no symmetry '{name}'. Choose from: C1 to C{_HIGHEST_FOLD}, D1 to D{_HIGHEST_FOLD}, "
                "T, O, I (which is I2) and I1."
            )
        return cls(word, _closure(np.array([about(axis, 2 * math.pi / fold) for fold, axis in axes])))

    @property
    def order(self) -> int:
        """How many rotations there are."""
        return len(self.matrices)

    def directions(self, spacing: float, spin: np.ndarray | None = None) -> np.ndarray:
        """``(n, 3, 3)`` poses whose views cover one asymmetric unit, ``spacing`` radians apart.

        ``spin`` turns the underlying spiral, to give another such grid.
        """
        steps = np.arange(math.ceil(4 * math.pi / spacing**2))
        rot, tilt = steps * 360 / _GOLDEN, np.degrees(np.arccos(1 - 2 * (steps + 0.5) / len(steps)))
        poses = from_euler(np.stack([rot, tilt, 0 * rot], axis=1))
        poses = poses if spin is None else poses @ spin
        # A view is kept if it is about the nearest of its mates to a point that lies on no axis.
        nearness = poses[:, 2] @ (self.matrices @ np.array([0.21, 0.13, 0.97])).T
        return poses[nearness[:, 0] >= nearness.max(axis=1) - 0.05 * spacing]

    def angles_between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """``(n,)``: the least rotation, in degrees, between ``(n, 3, 3)`` poses and any mate of others."""
        traces = (first.transpose(0, 2, 1) @ second).reshape(-1, 9) @ self.matrices.reshape(-1, 9).T
        return np.degrees(np.arccos(np.clip((traces.max(axis=1) - 1) / 2, -1, 1)))

    @cached_property
    def factors(self) -> list[np.ndarray]:
        """Short lists of members, such that averaging a map over each in turn averages it over the group.

        Each starts with the identity. All but perhaps the last only permute the voxels.
        """
        exact = [matrix for matrix in self.matrices if on_grid(matrix)]
        group, factors = self.matrices[:1], []
        while len(group) < self.order:
            grown = [_closure(np.array([*group, new])) for new in exact if not _holds(group, new)]
            larger = min(grown, key=len, default=self.matrices)
            cosets = [np.eye(3)]
            for member in larger:
                if not any(_holds(group @ known, member) for known in cosets):
                    cosets.append(member)
            factors.append(np.array(cosets))
            group = larger
        return factors


def on_grid(matrices: np.ndarray) -> bool:
    """Whether rotations take voxels to voxels."""
    return bool(np.abs(matrices - matrices.round()).max() < 1e-6)


def _holds(group: np.ndarray, matrix: np.ndarray) -> bool:
    return bool((group.reshape(-1, 9) @ matrix.ravel()).max() > 3 - 1e-6)


def _closure(generators: np.ndarray) -> np.ndarray:
    members, done = np.eye(3)[None], 0
    while done < len(members):
        for product in generators @ members[done]:
            if not _holds(members, product):
                members = np.concatenate([members, product[None]])
        done += 1
    return members
