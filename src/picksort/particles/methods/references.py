"""Classes as references to match against: estimating them from posed particles, and searching with them."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F

from picksort.particles.methods.alignment import Matcher, Matches, Prepared, hexagon
from picksort.particles.methods.steerable import Basis

_STEP = 0.3
"""The spacing of shifts, in periods of the finest detail."""
_SPREAD = 0.05
"""The deviation of the prior on a particle's offset, in diameters."""


@dataclass(frozen=True)
class Model:
    """The classes at one level of detail."""

    basis: Basis
    references: torch.Tensor
    """``(classes, orders * radial)``, complex."""
    step_px: float

    @cached_property
    def matcher(self) -> Matcher:
        """What scores particles against these classes."""
        return Matcher(self.basis, self.references, _SPREAD * self.basis.samples.diameter_px)


def as_vectors(coefficients: torch.Tensor) -> torch.Tensor:
    """Complex ``(coefficients, n)`` as real ``(n, 2 * coefficients)``."""
    return torch.cat([coefficients.real, coefficients.imag]).T


def posed(particles: Prepared, matches: Matches, basis: Basis) -> torch.Tensor:
    """The complex coefficients of each particle in its best pose: ``(orders * radial, n)``."""
    return basis.turned(basis.project(particles.centred(basis, matches.offset_yx[:, 0])), matches.turn[:, 0])


def locate(models: list[Model], particles: Prepared) -> tuple[Matches, torch.Tensor]:
    """Find poses from nothing: widely in the first model's coarse detail, then closely in the others'."""
    around = particles.ctf_squares.new_zeros(len(particles), 2)
    for level, model in enumerate(models):
        shifts = hexagon(1 if level else 3, model.step_px).to(around)
        matches, coefficients = model.matcher.match(particles, around, shifts)
        around = matches.offset_yx[:, 0]
    return matches, coefficients


def class_sums(
    basis: Basis, count: int, particles: Prepared, matches: Matches, coefficients: torch.Tensor
) -> torch.Tensor:
    """``(4, classes, coefficients)``: the data's real and imaginary sums, their weight, and their noise."""
    chances = matches.score.softmax(1).nan_to_num()  # Members of a class given up score minus infinity.
    shares = F.one_hot(matches.reference, count) * chances[:, :, None]
    each, whole = shares.flatten(0, 1).T, shares.sum(1).T
    transfer = basis.transfer(particles.ctf_squares)
    real, imag = (each @ as_vectors(coefficients)).chunk(2, dim=1)
    return torch.stack([real, imag, whole @ transfer, whole.square() @ transfer])


def estimate(basis: Basis, sums: torch.Tensor) -> Model:
    """Wiener-filtered averages from ``class_sums``. The signal power is measured over all classes together."""
    data, weight, noise = torch.complex(sums[0], sums[1]), sums[2], sums[3]
    shell = basis.cycles.round().long()
    in_shell = F.one_hot(shell).float()
    excess = (sums[0].square() + sums[1].square() - noise * basis.freedom).sum(0) @ in_shell
    signal = excess / ((weight.square().sum(0) * basis.freedom) @ in_shell).clamp_min(1e-9)
    references = data / (weight + 1 / signal.clamp_min(1e-3)[shell])
    return Model(basis, references, _STEP * basis.samples.diameter_px / basis.limit)
