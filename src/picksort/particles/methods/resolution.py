"""How well the halves of a class agree, free of the bias that alignment gives.

Aligned noise comes to look like its reference, so the plain ring correlation of a class of pure noise reaches
as far as the alignment did. Here each band of frequencies is judged from classes and poses that were found
again, from the start, without that band.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F

from picksort.particles.methods.learner import Learner
from picksort.particles.methods.references import Model, class_sums, estimate, locate
from picksort.particles.methods.steerable import Basis

_BAND, _FOLDS = 2, 3
"""Bands of this many cycles are held out, every third one at a time."""


def free_correlation(learner: Learner, bases: list[Basis], tick: Callable[[], None]) -> torch.Tensor:
    """``(classes, cycles)``: the correlation of each class's halves, up to the limit of the last basis."""
    sums, finest = [torch.stack(learner.batch_sums(basis)) for basis in bases], bases[-1]
    halves = sums[-1].new_zeros(2, *sums[-1].shape[1:])
    for index, rows in enumerate(learner.batches):
        models = [estimate(basis, each.sum(0) - each[index]) for basis, each in zip(bases, sums, strict=True)]
        for fold in range(_FOLDS):
            blind = [_without(model, fold) for model in models]
            for particles in (learner.particles[part] for part in learner.chunks(rows)):
                found = class_sums(finest, learner.count, particles, *locate(blind, particles))
                halves[index % 2] += found * _held_out(finest, fold)
        tick()
    in_shell = F.one_hot(finest.cycles.round().long()).float()[:, : math.ceil(finest.limit)]
    first, second = halves[:, :2]
    shared, one, other = (
        (a * b).sum(0) @ in_shell for a, b in ((first, second), (first, first), (second, second))
    )
    return shared / (one * other).sqrt().clamp_min(1e-20)


def _held_out(basis: Basis, fold: int) -> torch.Tensor:
    return (basis.cycles / _BAND).long() % _FOLDS == fold


def _without(model: Model, fold: int) -> Model:
    return replace(model, references=model.references * ~_held_out(model.basis, fold))


def by_ring(correlation: torch.Tensor, box: int, diameter_px: float, more: float) -> torch.Tensor:
    """A correlation by cycles across the diameter, as that of ``more`` times the particles by ring of the box."""
    cycles = (
        (torch.arange(box // 2 + 1, device=correlation.device) * diameter_px / box)
        .round()
        .long()
        .clamp_min(1)
    )
    rings = correlation[:, cycles[cycles < correlation.shape[1]]]
    return more * rings / (1 + (more - 1) * rings.abs())
