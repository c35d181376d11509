"""Matching particles against references over all in-plane angles and a set of shifts.

A reference is a vector of steerable coefficients, whether a class average or a projection of a map. A
particle's log-likelihood against it, less that of pure noise, is ``<CTF x, reference> - |CTF reference|^2 / 2``.
One matrix product for each angular order, then one over the orders, gives that for every angle at once.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from picksort.imaging.device import batch_size
from picksort.particles.methods.steerable import Basis

_ANGLES_PER_ORDER = 2.5
_CACHE_BYTES = 6 << 20
"""What one piece of a search may fill on a CPU, so that it stays in the cache."""


@dataclass(frozen=True)
class Prepared:
    """Particles after ``Weighting`` and ``Samples.take``."""

    values: torch.Tensor
    """``(n, points)``, complex."""
    ctf_squares: torch.Tensor
    """``(n, shells)``."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: torch.Tensor | slice) -> "Prepared":
        return Prepared(self.values[rows], self.ctf_squares[rows])

    def centred(self, basis: Basis, offsets_yx: torch.Tensor) -> torch.Tensor:
        """``(points, n)`` values with the point at each of ``(n, 2)`` offsets moved to the origin."""
        return basis.samples.phases(offsets_yx, basis.points).mul_(self.values[:, : basis.points].T)


@dataclass
class Matches:
    """Each particle's likeliest few poses, best first. All are ``(n, few)``, and offsets ``(n, few, 2)``.

    The reference at polar ``(r, t)`` shows what the particle does at ``(r, t + turn)`` from its offset.
    """

    reference: torch.Tensor
    turn: torch.Tensor
    offset_yx: torch.Tensor
    score: torch.Tensor
    """The log of the odds against pure noise."""
    rival: torch.Tensor
    """The best reference other than the particle's first."""
    margin: torch.Tensor
    """How far the score is above that reference's."""

    def __getitem__(self, rows: torch.Tensor | slice | tuple) -> "Matches":
        return Matches(*(field[rows] for field in vars(self).values()))

    def __setitem__(self, rows: torch.Tensor | slice, other: "Matches") -> None:
        for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            ours[rows] = theirs

    def arrays(self) -> list[np.ndarray]:
        """The fields in order, in the computer's main memory."""
        return [field.cpu().numpy() for field in vars(self).values()]

    @classmethod
    def of_arrays(cls, arrays: list[np.ndarray], device: torch.device) -> "Matches":
        """The inverse of ``arrays``."""
        return cls(*(torch.tensor(array, device=device) for array in arrays))

    @classmethod
    def at_angles(cls, turns: torch.Tensor) -> "Matches":
        """Centred on the first reference at ``(n,)`` turns, with no score yet."""
        zero = torch.zeros_like(turns)[:, None]
        return cls(
            zero.long(), turns[:, None], zero.new_zeros(len(zero), 1, 2), zero, zero.long(), zero.clone()
        )

    @classmethod
    def joined(cls, parts: list["Matches"]) -> "Matches":
        """The rows of several, in order."""
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


def hexagon(rings: int, step_px: float, angle: float = 0.0) -> torch.Tensor:
    """``(n, 2)`` shifts on a hexagonal grid, the centre first: 7 for one ring, 19 for two."""
    span = range(-rings, rings + 1)
    cells = [complex(i + j / 2, j * math.sqrt(0.75)) for i in span for j in span if abs(i + j) <= rings]
    points = torch.tensor(sorted(cells, key=abs)) * complex(math.cos(angle), math.sin(angle))
    return torch.view_as_real(points) * step_px


class Matcher:
    """Scores particles against ``(references, orders * radial)`` complex coefficients.

    ``spread_px`` is the deviation of the Gaussian prior on a particle's offset.
    """

    def __init__(self, basis: Basis, references: torch.Tensor, spread_px: float) -> None:
        self.basis, self.references, self.spread_px = basis, references, spread_px
        self._powers = references.abs().square()
        by_order = references.view(len(references), basis.orders, -1).transpose(0, 1)
        real, imag = by_order.real, by_order.imag
        self._kernel = torch.cat([torch.cat([real, imag], 2), torch.cat([imag, -real], 2)], 1)
        count = 4 * math.ceil(_ANGLES_PER_ORDER * basis.orders / 4)
        self._step = 2 * math.pi / count
        angles = torch.outer(torch.arange(count) * self._step, torch.arange(basis.orders).float())
        self._waves = torch.stack([angles.cos(), angles.sin()], dim=-1).flatten(1).to(real.device)

    def match(
        self, particles: Prepared, around_yx: torch.Tensor, shifts_yx: torch.Tensor, few: int = 1
    ) -> tuple[Matches, torch.Tensor]:
        """Search ``(t, 2)`` shifts around each particle's ``(n, 2)`` offset.

        Also returns the complex coefficients of each particle in each pose: ``(orders * radial, n * few)``.
        """
        floats = len(self._powers) * sum(self._waves.shape) + 4 * (self.basis.points + len(self.basis.order))
        each = 4 * floats * len(shifts_yx)
        size = batch_size(around_yx.device, each, max(4, _CACHE_BYTES // each))
        pieces = [slice(start, start + size) for start in range(0, len(particles), size)]
        phases = self.basis.samples.phases(shifts_yx, self.basis.points)
        found = [self._match(particles[rows], around_yx[rows], shifts_yx, phases, few) for rows in pieces]
        return Matches.joined([matches for matches, _ in found]), torch.cat([posed for _, posed in found], 1)

    def _match(
        self, particles: Prepared, around: torch.Tensor, shifts: torch.Tensor, phases: torch.Tensor, few: int
    ) -> tuple[Matches, torch.Tensor]:
        basis, count, steps = self.basis, len(particles), len(shifts)
        coefficients = basis.project(
            (particles.centred(basis, around)[:, :, None] * phases[:, None]).flatten(1)
        )
        by_order = torch.bmm(self._kernel, coefficients.flatten(1, 2)).view(2 * basis.orders, -1)
        by_angle = self._waves @ by_order  # (angles, references * n * shifts)
        best = by_angle.amax(0).view(-1, count, steps).transpose(0, 1)
        offsets = around[:, None] + shifts
        norms = basis.transfer(particles.ctf_squares) @ self._powers.T
        prior = offsets.square().sum(-1) / self.spread_px**2
        odds = best - norms[:, :, None] / 2 - prior[:, None] / 2  # (n, references, shifts)
        scores, places = odds.flatten(1).topk(few)
        reference = places // steps
        second, rival = odds.amax(2).scatter_(1, reference[:, :1], -math.inf).max(dim=1, keepdim=True)
        column = (places % steps + steps * torch.arange(count, device=around.device)[:, None]).ravel()
        turn = self._peak(by_angle[:, reference.ravel() * count * steps + column])
        matches = Matches(
            reference,
            turn.view(count, few),
            offsets.view(-1, 2)[column].view(count, few, 2),
            scores,
            rival.expand(-1, few),
            scores - second,
        )
        return matches, basis.turned(
            coefficients.flatten(0, 2)[:, column].view(*coefficients.shape[:3], -1), turn
        )

    def _peak(self, curves: torch.Tensor) -> torch.Tensor:
        """The angle of the top of each column, by a parabola through the three highest samples."""
        top, place = curves.max(dim=0, keepdim=True)
        before, after = (curves.gather(0, (place + side) % len(curves)) for side in (-1, 1))
        return (place + (after - before) / (2 * (2 * top - before - after)).clamp_min(1e-9))[0] * self._step

    def expected(self, particles: Prepared, matches: Matches) -> torch.Tensor:
        """``(n,)``: what each would score, through its own CTF, if it were an exact copy of its reference."""
        return (self.basis.transfer(particles.ctf_squares) * self._powers[matches.reference[:, 0]]).sum(1) / 2

    def polished(self, particles: Prepared, matches: Matches, step_px: float) -> Matches:
        """Single poses with each offset off the grid, at the top of a paraboloid through seven scores."""
        basis, ring = self.basis, hexagon(1, step_px).to(matches.offset_yx)
        angles = basis.order[:, None] * matches.turn[:, 0]
        turned = self.references[matches.reference[:, 0]].T * torch.complex(angles.cos(), -angles.sin())
        products = particles.centred(basis, matches.offset_yx[:, 0]) * basis.expand(turned).conj()
        scores = (products.T @ basis.samples.phases(ring, basis.points)).real
        slope = scores[:, 1:] @ ring[1:] / (3 * step_px**2)
        curvature = 2 * (scores[:, :1] - scores[:, 1:].mean(1, keepdim=True)) / step_px**2
        moves = (slope / curvature.clamp_min(1e-6)).clamp(-step_px, step_px)
        return replace(matches, offset_yx=matches.offset_yx + moves[:, None])
