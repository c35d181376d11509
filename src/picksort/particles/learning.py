"""Learning class averages with no reference, by expectation-maximisation in mini-batches.

Three things keep the classes from collapsing into a few. A batch is matched against averages of the other
batches only, so no particle is held in a class by its own noise. Large classes get no larger prior and no
sharper filter. And a class that explains little is given up, to split one that explains much.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F

from picksort.imaging.patches import offsets, rotations
from picksort.particles.alignment import Matcher, Matches, Prepared, hexagon
from picksort.particles.steerable import Basis

_BATCHES = 8
_FEW = 4
"""The poses of a particle that count towards the averages, each by its probability."""
_STEP = 0.3
"""The spacing of shifts, in periods of the finest detail."""
_SPREAD = 0.07
"""The deviation of the prior on a particle's offset, in diameters."""
_UNEVEN = 3.0
"""A class is split when it explains this many times as much as the one given up for it."""
_SPLIT_SAMPLE = 400
_CHUNK = 2048
_GRID = 32
_BAND, _FOLDS = 2, 3
"""Bands of this many cycles are held out of the alignment, every third one at a time."""


@dataclass(frozen=True)
class Stage:
    """Some passes over the particles at one level of detail."""

    cycles: float
    """The finest detail, in cycles across the diameter."""
    passes: int
    rings: int
    """Of the hexagon of shifts searched around each particle's last offset."""
    tidies: bool = False
    """Whether every other pass begins by centring the classes and splitting some."""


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


def _held_out(basis: Basis, fold: int) -> torch.Tensor:
    return (basis.cycles / _BAND).long() % _FOLDS == fold


class Learner:
    """Holds each particle's poses while the classes are learnt. They start in one class, at random angles."""

    def __init__(self, particles: Prepared, noise: torch.Tensor, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        self.particles, self.noise, self.count, self.rng = particles, noise, 1, rng
        total, device = len(particles), particles.values.device
        self.batches = torch.as_tensor(rng.permutation(total), device=device).chunk(_BATCHES)
        turns = torch.as_tensor(rng.uniform(0, 2 * math.pi, (total, 1)), dtype=torch.float32, device=device)
        self.matches = Matches(
            torch.zeros_like(turns).long(), turns, turns.new_zeros(total, 1, 2), torch.zeros_like(turns)
        )

    def regroup(self, count: int, labels: torch.Tensor | None = None) -> None:
        """Put the particles into ``count`` classes: those given, or random ones of equal size."""
        self.count = count
        random = torch.as_tensor(self.rng.permutation(len(self.particles)) % count)
        self.matches.reference[:, 0] = random if labels is None else labels

    def run(self, basis: Basis, stage: Stage, tick: Callable[[], None]) -> None:
        """Do a stage's passes, calling ``tick`` after each batch."""
        sums: list[torch.Tensor] = []
        for number in range(stage.passes):
            if stage.tidies and number % 2 == 0:
                self._centre(_estimate(basis, torch.stack(sums).sum(0)) if sums else self.model(basis))
                self._split(basis)
                sums = []
            if not sums:
                sums = [self._best_sums(basis, rows) for rows in self.batches]
            for index, rows in enumerate(self.batches):
                others = sums[:index] + sums[index + 1 :] or sums
                sums[index] = self._update(_estimate(basis, torch.stack(others).sum(0)), rows, stage.rings)
                tick()

    def model(self, basis: Basis) -> Model:
        """The classes that all the particles give in their best poses."""
        return _estimate(basis, torch.stack([self._best_sums(basis, rows) for rows in self.batches]).sum(0))

    def free_correlation(self, bases: list[Basis], tick: Callable[[], None]) -> torch.Tensor:
        """``(classes, cycles)``: how two halves of each class agree, free of the bias that alignment gives.

        Aligned noise comes to look like its reference. So each band of frequencies is judged from classes and
        poses that were found again, from the start, without it.
        """
        sums = [torch.stack([self._best_sums(basis, rows) for rows in self.batches]) for basis in bases]
        basis, halves = bases[-1], sums[-1].new_zeros(2, *sums[-1].shape[1:])
        for index, rows in enumerate(self.batches):
            models = [
                _estimate(level, each.sum(0) - each[index]) for level, each in zip(bases, sums, strict=True)
            ]
            for fold in range(_FOLDS):
                blind = [
                    replace(model, references=model.references * ~_held_out(model.basis, fold))
                    for model in models
                ]
                for particles in (self.particles[part] for part in rows.split(_CHUNK)):
                    halves[index % 2] += self._sums(basis, particles, *locate(blind, particles)) * _held_out(
                        basis, fold
                    )
            tick()
        in_shell = F.one_hot(basis.cycles.round().long()).float()[:, : math.ceil(basis.limit)]
        first, second = halves[:, :2]
        shared, *own = (
            (a * b).sum(0) @ in_shell for a, b in ((first, second), (first, first), (second, second))
        )
        return shared / (own[0] * own[1]).sqrt().clamp_min(1e-20)

    def _best_sums(self, basis: Basis, rows: torch.Tensor) -> torch.Tensor:
        parts = [(self.particles[part], self.matches[part]) for part in rows.split(_CHUNK)]
        return torch.stack([self._sums(basis, *part, posed(*part, basis)) for part in parts]).sum(0)

    def _update(self, model: Model, rows: torch.Tensor, rings: int) -> torch.Tensor:
        """Match a batch again, on a grid turned and shrunk at random so that offsets are not tied to it."""
        shifts = hexagon(rings, model.step_px * self.rng.uniform(0.6, 1), self.rng.uniform(0, math.pi))
        sums = []
        for part in rows.split(_CHUNK):
            particles, around = self.particles[part], self.matches.offset_yx[part, 0]
            matches, coefficients = model.matcher.match(particles, around, shifts.to(around), _FEW)
            self.matches[part] = matches[:, :1]
            sums.append(self._sums(model.basis, particles, matches, coefficients))
        return torch.stack(sums).sum(0)

    def _sums(
        self, basis: Basis, particles: Prepared, matches: Matches, coefficients: torch.Tensor
    ) -> torch.Tensor:
        """``(4, classes, coefficients)``: the data's real and imaginary sums, their weight, and their noise."""
        chances = matches.score.softmax(1).nan_to_num()  # Members of a class given up score minus infinity.
        shares = F.one_hot(matches.reference, self.count) * chances[:, :, None]
        each, whole = shares.flatten(0, 1).T, shares.sum(1).T
        transfer = basis.transfer(particles.ctf_squares)
        real, imag = (each @ as_vectors(coefficients)).chunk(2, dim=1)
        return torch.stack([real, imag, whole @ transfer, whole.square() @ transfer])

    def _centre(self, model: Model) -> None:
        """Move each class's centre of mass to the middle, so that one view does not fill several classes."""
        basis, matches = model.basis, self.matches
        places = offsets(_GRID, self.noise.device).view(-1, 2) * basis.samples.diameter_px / _GRID
        places = places[places.norm(dim=1) < basis.samples.diameter_px / 2]
        shells = (basis.samples.k_yx[: basis.points].norm(dim=1) * basis.samples.box).round().long()
        values = basis.expand(model.references.T) * self.noise[shells, None]
        images = (values.T @ basis.samples.phases(places, basis.points)).real
        images = images * images.pow(3).sum().sign()  # Particles may be dark.
        mass = (images - 0.2 * images.amax(1, keepdim=True)).clamp_min(0)
        centres = mass @ places / mass.sum(1, keepdim=True).clamp_min(1e-20)
        matches.offset_yx[:, 0] += (
            rotations(matches.turn[:, 0]) @ centres[matches.reference[:, 0], :, None]
        )[..., 0]

    def _split(self, basis: Basis) -> None:
        """Give up the classes that explain least, to halve those that explain most."""
        labels, scores = self.matches.reference[:, 0], self.matches.score[:, 0]
        members = F.one_hot(labels, self.count).float()
        # The cap keeps a few glaring lumps from earning classes of their own.
        explained, sizes = scores.minimum(1.5 * scores.median()).clamp_min(0) @ members, members.sum(0)
        # The faintest class of some size stays: empty boxes need somewhere to go.
        faintest = int(torch.where(sizes > sizes.mean() / 4, explained / sizes, math.inf).argmin())
        order = [label for label in explained.argsort(stable=True).tolist() if label != faintest]
        pairs = zip(order[: math.ceil(self.count / 4)], reversed(order), strict=False)
        pairs_due = [(low, high) for low, high in pairs if explained[high] > _UNEVEN * explained[low]]
        for low, high in pairs_due:
            rows = (labels == high).nonzero()[:, 0]
            vectors = as_vectors(posed(self.particles[rows], self.matches[rows], basis))
            vectors = vectors - vectors.mean(0)
            sample = vectors[:: math.ceil(len(rows) / _SPLIT_SAMPLE)]
            along = vectors @ (torch.linalg.eigh(sample @ sample.T).eigenvectors[:, -1] @ sample)
            scores[labels == low] = -math.inf
            labels[rows[along > along.median()]] = low


def _estimate(basis: Basis, sums: torch.Tensor) -> Model:
    """Wiener-filtered averages. The signal power at each frequency is measured over all classes together."""
    data, weight, noise = torch.complex(sums[0], sums[1]), sums[2], sums[3]
    shell = basis.cycles.round().long()
    in_shell = F.one_hot(shell).float()
    excess = (sums[0].square() + sums[1].square() - noise * basis.freedom).sum(0) @ in_shell
    signal = excess / ((weight.square().sum(0) * basis.freedom) @ in_shell).clamp_min(1e-9)
    references = data / (weight + 1 / signal.clamp_min(1e-3)[shell])
    return Model(basis, references, _STEP * basis.samples.diameter_px / basis.limit)
