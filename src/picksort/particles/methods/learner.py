"""Learning class averages with no reference, by expectation-maximisation in mini-batches.

Three things keep the classes from collapsing into a few. A batch is matched against averages of the other
batches only, so no particle is held in a class by its own noise. Large classes get no larger prior and no
sharper filter. And a class that others could replace is given up, to split one whose members differ.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from picksort.particles.methods.alignment import Matches, Prepared, hexagon
from picksort.particles.methods.checkpoints import Checkpoints
from picksort.particles.methods.class_moves import centre, split
from picksort.particles.methods.references import Model, class_sums, estimate, posed
from picksort.particles.methods.steerable import Basis

_BATCHES = 8
_FEW = 4
"""The poses of a particle that count towards the averages, each by its probability."""
_CHUNK = 2048


@dataclass(frozen=True)
class Stage:
    """Some passes over the particles at one level of detail."""

    cycles: float
    """The finest detail, in cycles across the diameter."""
    passes: int
    rings: int
    """Of the hexagon of shifts searched around each particle's last offset."""
    centres: bool = False
    splits: bool = False
    """Whether every other pass begins by centring the classes, and by splitting some."""


class Learner:
    """Holds each particle's poses while the classes are learnt. They start in one class, at random angles."""

    def __init__(self, particles: Prepared, noise: torch.Tensor, seed: int, checkpoints: Checkpoints) -> None:
        self.particles, self.noise, self.count = particles, noise, 1
        self._rng, self._checkpoints = np.random.default_rng([seed, 1]), checkpoints
        self.batches = torch.as_tensor(self._rng.permutation(len(particles)), device=noise.device).chunk(
            _BATCHES
        )
        turns = torch.as_tensor(self._rng.uniform(0, 2 * math.pi, len(particles))).to(noise)
        self.matches = Matches.at_angles(turns)
        self._sums: list[torch.Tensor] = []
        self._passes, self._earlier = 0, checkpoints.load("learning")

    def regroup(self, count: int, labels: torch.Tensor | None = None) -> None:
        """Put the particles into ``count`` classes: those given, or random ones of equal size."""
        self.count = count
        random = torch.as_tensor(self._rng.permutation(len(self.particles)) % count)
        self.matches.reference[:, 0] = random if labels is None else labels

    def run(self, basis: Basis, stage: Stage, tick: Callable[[], None]) -> None:
        """Do a stage's passes, less those that an earlier run did. ``tick`` is called for each batch."""
        self._sums = []
        for number in range(stage.passes):
            self._passes += 1
            if self._earlier and self._passes <= self._earlier["passes"]:
                self._catch_up(tick)
                continue
            if stage.centres and number % 2 == 0:
                self._tidy(basis, stage.splits)
            sums = self._sums = self._sums or self.batch_sums(basis)
            for index, rows in enumerate(self.batches):
                others = sums[:index] + sums[index + 1 :] or sums
                sums[index] = self._update(estimate(basis, torch.stack(others).sum(0)), rows, stage.rings)
                tick()
            if self._checkpoints.due():
                self._checkpoints.save("learning", self._state())

    def model(self, basis: Basis) -> Model:
        """The classes that all the particles give in their best poses."""
        return estimate(basis, torch.stack(self.batch_sums(basis)).sum(0))

    def batch_sums(self, basis: Basis) -> list[torch.Tensor]:
        """The ``class_sums`` of each batch in its best poses."""

        def sums(rows: torch.Tensor) -> torch.Tensor:
            particles, matches = self.particles[rows], self.matches[rows]
            return class_sums(basis, self.count, particles, matches, posed(particles, matches, basis))

        return [torch.stack([sums(part) for part in self.chunks(rows)]).sum(0) for rows in self.batches]

    @staticmethod
    def chunks(rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """A batch in pieces of bounded memory."""
        return rows.split(_CHUNK)

    def _tidy(self, basis: Basis, splits: bool) -> None:
        model = estimate(basis, torch.stack(self._sums).sum(0)) if self._sums else self.model(basis)
        centre(self.matches, model, self.noise)
        if splits:
            split(self.particles, self.matches, basis, self.count)
        self._sums = []

    def _update(self, model: Model, rows: torch.Tensor, rings: int) -> torch.Tensor:
        """Match a batch again, on a grid turned and shrunk at random so that offsets are not tied to it."""
        shifts = hexagon(rings, model.step_px * self._rng.uniform(0.6, 1), self._rng.uniform(0, math.pi))
        sums = []
        for part in self.chunks(rows):
            particles, around = self.particles[part], self.matches.offset_yx[part, 0]
            matches, coefficients = model.matcher.match(particles, around, shifts.to(around), _FEW)
            self.matches[part] = matches[:, :1]
            sums.append(class_sums(model.basis, self.count, particles, matches, coefficients))
        return torch.stack(sums).sum(0)

    def _state(self) -> dict[str, object]:
        arrays = {"matches": self.matches.arrays(), "sums": torch.stack(self._sums).cpu().numpy()}
        return {"passes": self._passes, "rng": self._rng.bit_generator.state, **arrays}

    def _catch_up(self, tick: Callable[[], None]) -> None:
        """Pass over work that is done; at the end of it, take up the saved state."""
        for _ in self.batches:
            tick()
        if self._passes == self._earlier["passes"]:
            self._rng.bit_generator.state = self._earlier["rng"]
            self.matches = Matches.of_arrays(self._earlier["matches"], self.noise.device)
            self._sums = list(torch.tensor(self._earlier["sums"], device=self.noise.device))
