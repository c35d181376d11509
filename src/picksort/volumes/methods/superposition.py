"""Laying one map over another: the hand, rotation and shift that make them agree best."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from picksort.particles.methods.fourier import power
from picksort.volumes.methods.filters import low_pass, masked, mirrored, radii, rescaled, soft_sphere
from picksort.volumes.methods.poses import about
from picksort.volumes.methods.projection import Projector
from picksort.volumes.methods.reconstruction import rows_at_once
from picksort.volumes.methods.search import turn
from picksort.volumes.methods.symmetry import Symmetry

_CYCLES = (5, 8, 14)
"""The detail across the particle: in each round. The first starts from all rotations."""
_KEPT = (40, 6, 2)
"""How many placements enter each round."""
_SPACING, _STEPS = 0.26, 6
_WORKING_BOX = 96


@dataclass(frozen=True)
class Placement:
    """The moved map at ``r`` shows what the original, mirrored if so marked, does at ``matrix @ r + shift_xyz``."""

    matrix: np.ndarray
    shift_xyz: np.ndarray
    """In voxels."""
    mirrored: bool
    correlation: float
    """Of the two maps' coarse detail, once placed."""

    @property
    def angle_deg(self) -> float:
        """The size of the rotation."""
        return math.degrees(math.acos(np.clip((np.trace(self.matrix) - 1) / 2, -1, 1)))

    def apply(self, volume: torch.Tensor) -> torch.Tensor:
        """Move a map by interpolating its transform. Frequencies past Nyquist's sphere are dropped."""
        box, edge = len(volume), len(volume) // 2 + 0.5
        level = torch.cat([volume[0], volume[-1]]).median()
        projector = Projector((mirrored(volume) if self.mirrored else volume) - level, edge)
        matrix, shift = (torch.as_tensor(each).to(volume) for each in (self.matrix, self.shift_xyz))
        steps, planes = torch.fft.fftfreq(box, 1 / box).to(volume), []
        for z in steps.split(rows_at_once(box * box, volume.device)):
            k = torch.stack(torch.meshgrid(z, steps, steps[: box // 2 + 1].abs(), indexing="ij")[::-1])
            inside = k.square().sum(0) < edge**2
            points = torch.tensordot(matrix, k * inside, 1)
            angles = 2 * math.pi / box * (torch.tensordot(shift, points, 1) - box // 2 * k.sum(0))
            planes.append(torch.complex(*projector.values(points)) * torch.polar(inside.float(), angles))
        return torch.fft.irfftn(torch.cat(planes), s=volume.shape) + level


def superpose(moving: torch.Tensor, fixed: torch.Tensor) -> Placement:
    """Find how to lay ``moving`` on ``fixed``, two maps of one box and pixel size, in either hand."""
    size = min(len(fixed), _WORKING_BOX)
    zoom, mask = len(fixed) / size, soft_sphere(size, 1, fixed.device)
    moving, fixed = (masked(rescaled(each / each.abs().max(), size, zoom), mask) for each in (moving, fixed))
    tries = []
    for flip in (False, True):
        matrix, shift, score = _fitted(mirrored(moving) if flip else moving, fixed)
        tries.append(Placement(matrix.cpu().numpy(), zoom * (matrix @ shift).cpu().numpy(), flip, score))
    # A map that is its own mirror image is left in its hand.
    same, other = tries
    return other if other.correlation > same.correlation + 1e-3 else same


def _fitted(moving: torch.Tensor, fixed: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, float]:
    turns = about((0, 0, 1), np.arange(0, 2 * math.pi, _SPACING))[:, None] @ Symmetry.named("C1").directions(
        _SPACING
    )
    matrices, (centre, share) = torch.as_tensor(turns).to(fixed).flatten(0, 1), _extent(fixed)
    shifts = _extent(moving)[0] @ matrices - centre
    for cycles, kept in zip(_CYCLES, _KEPT, strict=True):
        overlap = _Overlap(moving, fixed, min(cycles / share, len(fixed) / 2), max(1, int(0.9 / share)))
        best = overlap.correlations(matrices, shifts).topk(kept).indices
        matrices, shifts = matrices[best], shifts[best]
        for _ in range(_STEPS):
            matrices, shifts = overlap.improved(matrices, shifts)
    score, best = overlap.correlations(matrices, shifts).max(0)
    return matrices[best], shifts[best], float(score)


def _extent(volume: torch.Tensor) -> tuple[torch.Tensor, float]:
    """The centre of a map's strong density, as x, y and z; and about what share of the box that spans."""
    box, coarse = len(volume), low_pass(volume, 10)
    mass = (coarse - 0.25 * coarse.max()).clamp_min(0)
    steps = torch.arange(box).to(volume) - box // 2
    centre = torch.stack([mass.sum(axes) @ steps for axes in ((0, 1), (0, 2), (1, 2))]) / mass.sum()
    gyration = ((mass * radii(box, volume.device).square()).sum() / mass.sum() - centre.square().sum()).sqrt()
    return centre, float((3 * gyration / box).clamp(0.2, 1))


class _Overlap:
    """Two maps' transforms to one radius, weighted by frequency so that bulk does not drown detail."""

    def __init__(self, moving: torch.Tensor, fixed: torch.Tensor, radius: float, stride: int) -> None:
        steps = torch.arange(-int(radius / stride), int(radius / stride) + 1).to(fixed) * stride
        k = torch.cartesian_prod(steps, steps, steps)[len(steps) ** 3 // 2 + 1 :]
        self._k = k[k.norm(dim=1) <= radius].T.contiguous()
        self._weights, self._waves = self._k.norm(dim=0), 2 * math.pi / len(fixed) * self._k
        target = torch.complex(*Projector(fixed, radius).values(self._k)) * self._weights
        self._target, self._moving = target / torch.linalg.vector_norm(target), Projector(moving, radius)

    def _factors(self, shifts: torch.Tensor) -> torch.Tensor:
        angles = shifts @ self._waves
        return torch.complex(self._weights * angles.cos(), self._weights * angles.sin())

    def correlations(self, matrices: torch.Tensor, shifts: torch.Tensor) -> torch.Tensor:
        """``(n,)``, for maps whose value at ``r`` is the moving one's at ``matrix @ (r + shift)``."""
        size, found = rows_at_once(len(self._weights), shifts.device), []
        for turns, moves in zip(matrices.split(size), shifts.split(size), strict=True):
            model = torch.complex(*self._moving.values(turns.transpose(0, 1) @ self._k)) * self._factors(
                moves
            )
            found.append((model @ self._target.conj()).real / power(model).sum(1).sqrt())
        return torch.cat(found)

    def improved(self, matrices: torch.Tensor, shifts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """One Gauss-Newton step for each."""
        values, slopes = self._moving.with_slopes(matrices.transpose(0, 1) @ self._k)
        factors = self._factors(shifts)
        model = torch.complex(*values) * factors
        norms = power(model).sum(1, keepdim=True).sqrt()
        by_turn = torch.linalg.cross(self._k[None, None], matrices.mT @ slopes.permute(1, 2, 0, 3), dim=2)
        columns = torch.cat(
            [torch.complex(*by_turn) * factors[:, None], 1j * self._waves * model[:, None]], 1
        )
        columns = columns / norms[:, None]
        curvature = (columns @ columns.mH).real + 1e-5 * torch.eye(6).to(shifts)
        slope = (columns.conj() * (self._target - model / norms)[:, None]).real.sum(2)
        move = torch.linalg.solve(curvature, slope)
        return matrices @ turn(move[:, :3]), shifts + move[:, 3:]
