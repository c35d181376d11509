"""Starting models from the particles alone, one for each half.

Several models grow from random poses by expectation-maximisation in mini-batches, from coarse detail to finer,
while being kept positive and within the diameter. Those that explain the particles worst drop out on the way.
Reference for the idea: Punjani et al., Nat Methods 14:290 (2017).
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import torch

from picksort.core.progress import Progress, silent
from picksort.particles.methods.alignment import Prepared
from picksort.particles.methods.extraction import are_dark
from picksort.particles.methods.stack import Weighting
from picksort.volumes.methods.agreement import in_frame_of, mean_agreement, shape_correlation
from picksort.volumes.methods.filters import low_pass, masked, soft_sphere
from picksort.volumes.methods.poses import random_rotations
from picksort.volumes.methods.reconstruction import Backprojector, HalfPlane
from picksort.volumes.methods.refinement import working_box
from picksort.volumes.methods.search import GlobalSearch, Guesses, Viewer
from picksort.volumes.methods.symmetry import Symmetry

_SAMPLE, _BATCH, _JUDGED = 3000, 100, 600
_FEW = 3
_MEMORY = 0.7
"""The share of a model's sums that outlasts a mini-batch."""
_SEED_PARTICLES = 12
_RIDGE = 0.1
_LEAST_CTF = 0.1


@dataclass(frozen=True)
class _Round:
    models: int
    cycles: int
    steps: int


_ROUNDS = (_Round(4, 5, 20), _Round(3, 7, 20), _Round(2, 9, 12), _Round(1, 11, 10))
_STEPS = sum(each.models * each.steps for each in _ROUNDS)
_TRIES = ("Building starting models", "Building more starting models")
_ALIKE = 0.6
"""The mean correlation of two starts' features at which no more are tried."""


def independent_starts(
    viewer: Viewer, symmetry: Symmetry, halves: np.ndarray, seed: int = 0, progress: Progress = silent
) -> torch.Tensor:
    """``(2, size, size, size)``: a coarse map of each half that spans the particles' box, on their scale.

    Neither has seen the other, or its particles. If they differ, each half tries again and keeps the model
    that explains its own particles best. The second is laid on the first, whose hand is a matter of chance.
    """
    growers = [
        _Grower(viewer, symmetry, np.flatnonzero(halves == half), np.random.default_rng([seed, 4, half]))
        for half in (0, 1)
    ]
    for stage in _TRIES:
        tick = _ticker(progress, stage)
        first, second = (grower.best_model(tick) for grower in growers)
        second = in_frame_of(second, first, symmetry)
        if mean_agreement(shape_correlation(first, second, viewer.share), viewer.share) > _ALIKE:
            break
    return torch.stack([first, second])


def _ticker(progress: Progress, stage: str) -> Callable[[], None]:
    done = itertools.count()
    return lambda: progress(stage, next(done), 2 * _STEPS)


def density_sign(weighting: Weighting, spectrum: torch.Tensor, squares: torch.Tensor) -> int:
    """1 for bright particles and -1 for dark ones, from their mean weighted spectrum and mean squared CTF.

    The CTF is divided out. Left in, its fringes can meet in a hollow particle's core and outweigh the particle.
    """
    gains = weighting.noise / (squares + _LEAST_CTF**2)
    mean = torch.fft.irfft2(spectrum * gains[weighting.shells.index], s=(weighting.stack.box,) * 2)
    return -1 if are_dark(mean.cpu().numpy()) else 1


@dataclass(frozen=True)
class _Model:
    volume: torch.Tensor
    sums: Backprojector | None = None


class _Grower:
    """Holds a sample of the particles at low resolution, and improves models with it."""

    def __init__(
        self, viewer: Viewer, symmetry: Symmetry, members: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.viewer, self.symmetry, self.rng, stack = viewer, symmetry, rng, viewer.stack
        self.plane = HalfPlane(stack.box, self._radius(_ROUNDS[-1].cycles), viewer.device)
        chosen = np.sort(rng.choice(members, min(len(members), _SAMPLE), replace=False))
        parts, points = [], viewer.basis(_ROUNDS[-1].cycles).points
        total = torch.zeros((), device=viewer.device)
        for batch in viewer.weighting.batches(chosen):
            spectra, squares = viewer.weighting(batch)
            data = viewer.for_maps(spectra, self.plane, squares.new_zeros(len(batch), 2))
            parts.append((viewer.samples.take(spectra)[:, :points].clone(), squares, data))
            total = total + spectra.sum(0)
        values, squares, self.data = map(torch.cat, zip(*parts, strict=True))
        self.particles, self.weights = (
            Prepared(values, squares),
            stack.transfer(chosen, *self.plane.k_yx.T).square(),
        )
        self.sign = density_sign(viewer.weighting, total / len(chosen), squares.mean(0))
        self.judged = self._draw(_JUDGED)
        self.grown: list[tuple[float, torch.Tensor]] = []

    def best_model(self, tick: Callable[[], None]) -> torch.Tensor:
        """Grow one more model, and give the likeliest of all so far. ``tick`` is called at each step."""
        models = [self.seedling(_ROUNDS[0].cycles) for _ in range(_ROUNDS[0].models)]
        for each in _ROUNDS:
            scored = []
            for model in models[: each.models]:
                for _ in range(each.steps):
                    tick()
                    model = self.step(model, each.cycles)
                scored.append((self.judge(model, each.cycles), model))
            scored.sort(key=itemgetter(0), reverse=True)
            models = [model for _, model in scored]
        self.grown.append((scored[0][0], models[0].volume))
        return max(self.grown, key=itemgetter(0))[1]

    def _radius(self, cycles: int) -> float:
        return min(cycles / self.viewer.share, self.viewer.stack.box // 2)

    def _draw(self, count: int) -> torch.Tensor:
        return torch.as_tensor(self.rng.permutation(len(self.data))[:count], device=self.viewer.device)

    def seedling(self, cycles: int) -> _Model:
        """A lumpy model, made of a few particles in random poses."""
        rows = self._draw(_SEED_PARTICLES)
        matrices = torch.as_tensor(random_rotations(len(rows), self.rng)).to(self.weights)
        zeros = matrices.new_zeros(len(rows), 1, 2)
        return self._built(None, cycles, rows, Guesses(matrices[:, None], zeros, zeros[..., 0]))

    def step(self, model: _Model, cycles: int) -> _Model:
        """Align a mini-batch, and mix its slices into the model."""
        rows = self._draw(_BATCH)
        search = GlobalSearch(
            self.viewer, model.volume, self.symmetry, cycles, random_rotations(1, self.rng)[0]
        )
        found = search(self.particles[rows], self.weights.new_zeros(len(rows), 2), 2, _FEW)
        return self._built(model.sums, cycles, rows, found)

    def judge(self, model: _Model, cycles: int) -> float:
        """The mean log-likelihood of the same particles for every model."""
        search = GlobalSearch(self.viewer, model.volume, self.symmetry, cycles)
        found = search(self.particles[self.judged], self.weights.new_zeros(len(self.judged), 2), 2, 1)
        return float(found.scores.mean())

    def _built(self, before: Backprojector | None, cycles: int, rows: torch.Tensor, found: Guesses) -> _Model:
        """The model of earlier sums, faded, and of some particles' poses, each by its probability."""
        rows, shares = rows.repeat_interleave(found.scores.shape[1]), found.scores.softmax(1).ravel()
        matrices, offsets = found.matrices.flatten(0, 1), found.offsets_yx.flatten(0, 1)
        radius, box = self._radius(cycles), self.viewer.stack.box
        within = self.plane.k_yx.norm(dim=1) <= radius
        k_yx, sums = self.plane.k_yx[within], Backprojector(radius, 1, self.viewer.device)
        angles = 2 * math.pi / box * offsets @ k_yx.T
        data = self.data[rows][:, within] * torch.polar(shares[:, None].expand_as(angles), angles)
        sums.add(
            data, self.weights[rows][:, within] * shares[:, None], k_yx, matrices, torch.zeros_like(rows)
        )
        sums.close(self.symmetry)
        if before is not None and before.radius == radius:
            sums.sums += _MEMORY * before.sums
        size = working_box(radius, box)
        volume = low_pass(sums.volume(size, 0, data.real.new_full((size,), _RIDGE)), 1.15 * radius + 1)
        volume = masked(volume, soft_sphere(size, self.viewer.share, volume.device))
        return _Model((volume * self.sign).clamp_min(0) * self.sign, sums)
