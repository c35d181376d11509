"""Finding particles' poses against a map: over all views with the 2D classes' matcher, then by Gauss-Newton."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from picksort.particles.methods.alignment import Matcher, Prepared, hexagon
from picksort.particles.methods.stack import Stack, Weighting
from picksort.particles.methods.steerable import Basis, Samples
from picksort.volumes.methods.grid import slice_points
from picksort.volumes.methods.projection import Projector
from picksort.volumes.methods.reconstruction import HalfPlane, rows_at_once
from picksort.volumes.methods.symmetry import Symmetry

_VIEW_STEP = 1.6
"""The spacing of viewing directions, in radians, times the cycles across the diameter."""
_SHIFT_STEP = 0.3
"""The spacing of shifts, in periods of the finest detail."""
_SPREAD = 0.07
"""The deviation of the prior on a particle's offset, in diameters."""
_DAMPING = 0.05


@dataclass(frozen=True)
class Guesses:
    """A few poses for each of n particles."""

    matrices: torch.Tensor
    """``(n, few, 3, 3)``."""
    offsets_yx: torch.Tensor
    """``(n, few, 2)``."""
    scores: torch.Tensor
    """``(n, few)``: the log of the odds against pure noise."""

    def __getitem__(self, rows: slice | tuple) -> "Guesses":
        return Guesses(*(field[rows] for field in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["Guesses"], dim: int = 0) -> "Guesses":
        """The particles of several, or with ``dim=1`` their poses."""
        return cls(
            *(torch.cat(fields, dim) for fields in zip(*(vars(part).values() for part in parts), strict=True))
        )

    def chosen(self, columns: torch.Tensor) -> "Guesses":
        """Each particle's poses in its own ``(n, k)`` columns."""
        return self[torch.arange(len(columns), device=columns.device)[:, None], columns]

    def best(self, count: int = 1) -> "Guesses":
        """Each particle's likeliest poses."""
        return self.chosen(self.scores.topk(min(count, self.scores.shape[1])).indices)

    def distinct(self, count: int, symmetry: Symmetry, angle: float) -> "Guesses":
        """The likeliest poses that are at least ``angle`` radians from each other."""
        scores, columns = self.scores.clone(), []
        members = torch.as_tensor(symmetry.matrices).to(scores)
        for _ in range(count):
            columns.append(scores.argmax(1, keepdim=True))
            mates = self.chosen(columns[-1]).matrices @ members
            traces = (self.matrices.flatten(2) @ mates.flatten(2).mT).amax(2)
            scores -= 1e4 * (traces > 1 + 2 * math.cos(angle))
        return self.chosen(torch.cat(columns, 1))


class Viewer:
    """Puts particles and slices of maps on one footing: whitened Fourier values, from low frequency to high.

    Maps are on the scale of particles of unit deviation, in a box of any size that spans the particles' box.
    """

    def __init__(self, stack: Stack, diameter_px: float, device: torch.device) -> None:
        self.stack, self.diameter_px, self.device = stack, diameter_px, device
        self.share = diameter_px / stack.box
        """Times a frequency in cycles a box, this gives cycles across the diameter."""
        self.weighting = Weighting(stack, diameter_px, device)
        self.samples = Samples(stack.box, diameter_px, diameter_px / 2, device)
        self.k_yx = self.samples.k_yx * stack.box
        self.radii = self.k_yx.norm(dim=1)
        self.gains = math.sqrt(2) / (self.samples.window * self.weighting.noise[self.radii.round().long()])
        self.basis = cache(lambda cycles: Basis(self.samples, min(cycles, 0.45 * diameter_px)))

    def points(self, radius: float) -> int:
        """How many values lie within a radius, in cycles a box."""
        return int((self.radii <= radius).sum())

    def slices(self, projector: Projector, matrices: torch.Tensor, points: int) -> torch.Tensor:
        """``(n, points)`` complex values of a map's projections."""
        pieces = matrices.split(rows_at_once(points, self.device))
        values = [projector.values(slice_points(piece, self.k_yx[:points])) for piece in pieces]
        return torch.complex(*torch.cat(values, 1).mul_(self.gains[:points]))

    def for_maps(self, spectra: torch.Tensor, plane: HalfPlane, offsets_yx: torch.Tensor) -> torch.Tensor:
        """``(n, points)`` values of ``Weighting``'s spectra, as a ``Backprojector`` takes them."""
        noise = self.weighting.noise[plane.k_yx.norm(dim=1).round().long()]
        return plane.take(spectra, offsets_yx) * (noise * self.stack.box)


class GlobalSearch:
    """Matches particles against a map's projections in all directions, to ``cycles`` across the diameter."""

    def __init__(
        self,
        viewer: Viewer,
        volume: torch.Tensor,
        symmetry: Symmetry,
        cycles: int,
        spin: np.ndarray | None = None,
    ) -> None:
        basis = viewer.basis(cycles)
        self.spacing, self._step_px = _VIEW_STEP / basis.limit, _SHIFT_STEP * viewer.diameter_px / basis.limit
        self._views = torch.as_tensor(symmetry.directions(self.spacing, spin)).to(volume)
        projector = Projector(volume, float(viewer.radii[basis.points - 1]))
        coefficients = basis.project(viewer.slices(projector, self._views, basis.points).T)
        references = torch.complex(coefficients[:, 0], coefficients[:, 1]).flatten(0, 1).T.contiguous()
        self._matcher = Matcher(basis, references, _SPREAD * viewer.diameter_px)

    def __call__(self, particles: Prepared, around_yx: torch.Tensor, rings: int, few: int) -> Guesses:
        """The best ``few`` poses, best first, with offsets on ``rings`` hexagons round the ``(n, 2)`` given."""
        shifts = hexagon(rings, self._step_px).to(around_yx)
        matches = self._matcher.match(particles, around_yx, shifts, min(few, len(shifts) * len(self._views)))[
            0
        ]
        (x, y, z), turns = self._views[matches.reference].unbind(2), matches.turn[..., None]
        cos, sin = turns.cos(), turns.sin()
        return Guesses(
            torch.stack([cos * x - sin * y, sin * x + cos * y, z], 2), matches.offset_yx, matches.score
        )


class LocalSearch:
    """Climbs to the nearest peak of the likelihood in three angles and two shifts, with each particle's own CTF."""

    def __init__(self, viewer: Viewer, volume: torch.Tensor, radius: float) -> None:
        points = viewer.points(radius)
        self._stack, self._k_yx, self._gains = viewer.stack, viewer.k_yx[:points], viewer.gains[:points]
        self._projector = Projector(volume, radius)
        self._prior = volume.new_tensor([0, 0, 0, 1, 1]) / (_SPREAD * viewer.diameter_px) ** 2
        self._waves = 2 * math.pi * viewer.samples.k_yx[:points].T

    def __call__(self, particles: Prepared, indices: np.ndarray, guesses: Guesses, steps: int) -> Guesses:
        """Improve and score every guess. ``indices`` are the particles' places in the stack."""
        points, found = len(self._k_yx), []
        values = particles.values[:, None, :points] * self._gains
        weights = (self._stack.transfer(indices, *self._k_yx.T) * self._gains).square_()[:, None]
        size = rows_at_once(points * guesses.scores.shape[1], values.device)
        for rows in (slice(start, start + size) for start in range(0, len(values), size)):
            data = values[rows].real.contiguous(), values[rows].imag.contiguous()
            found.append(self._climb(data, weights[rows], guesses[rows], steps))
        return Guesses.joined(found)

    def _climb(
        self, data: tuple[torch.Tensor, ...], weights: torch.Tensor, guesses: Guesses, steps: int
    ) -> Guesses:
        matrices, offsets, visited = guesses.matrices, guesses.offsets_yx, []
        for left in reversed(range(steps + 1)):
            points = slice_points(matrices.flatten(0, 1), self._k_yx).unflatten(1, offsets.shape[:2])
            model, slopes = (
                self._projector.with_slopes(points) if left else (self._projector.values(points), None)
            )
            angles = offsets @ self._waves
            cos, sin = angles.cos(), angles.sin()
            centred = torch.stack([data[0] * cos - data[1] * sin, data[0] * sin + data[1] * cos])
            residual = torch.addcmul(centred, weights, model, value=-1)
            scores = (
                centred.add_(residual).mul_(model).sum(3).sum(0) / 2 - offsets.square() @ self._prior[3:] / 2
            )
            visited.append(Guesses(matrices, offsets, scores)[:, :, None])
            if slopes is not None:
                move = self._move(self._jacobian(model, slopes, matrices), residual, weights, offsets)
                matrices, offsets = turn(move[..., :3]) @ matrices, offsets + move[..., 3:]
        path = Guesses.joined(visited, 2)
        best = Guesses(*(field.flatten(0, 1) for field in vars(path).values())).best()
        return Guesses(*(field.view(*offsets.shape[:2], *field.shape[2:]) for field in vars(best).values()))

    def _jacobian(self, model: torch.Tensor, slopes: torch.Tensor, matrices: torch.Tensor) -> torch.Tensor:
        """``(2, n, few, 5, points)``: the slice's change with turns about the image's axes, and with its offset."""
        ky, kx = self._k_yx.T.contiguous()
        x, y, z = (matrices @ slopes.permute(1, 2, 3, 0, 4)).unbind(3)
        turned = torch.stack([model[1], -model[0]])
        return torch.stack(
            [z * -ky, z * kx, x * ky - y * kx, turned * self._waves[0], turned * self._waves[1]], 3
        )

    def _move(
        self, jacobian: torch.Tensor, residual: torch.Tensor, weights: torch.Tensor, offsets: torch.Tensor
    ) -> torch.Tensor:
        slope = (jacobian * residual[:, :, :, None]).sum(4).sum(0)
        slope[..., 3:] -= offsets * self._prior[3:]
        curvature = ((jacobian * weights[:, :, None]) @ jacobian.mT).sum(0)
        diagonal = curvature.diagonal(dim1=-2, dim2=-1)
        diagonal += _DAMPING * diagonal + self._prior + curvature.new_tensor([10, 10, 10, 0, 0])
        return torch.linalg.solve(curvature, slope)


def turn(vectors: torch.Tensor) -> torch.Tensor:
    """``(..., 3, 3)`` rotations from ``(..., 3)`` rotation vectors, in radians."""
    axes = torch.eye(3).to(vectors).expand(*vectors.shape[:-1], 3, 3)
    cross, angles = (
        torch.linalg.cross(axes, vectors[..., None, :]),
        vectors.norm(dim=-1)[..., None, None] / math.pi,
    )
    return axes + torch.sinc(angles) * cross + torch.sinc(angles / 2).square() / 2 * (cross @ cross)
