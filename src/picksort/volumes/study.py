"""The maps of a comparison: one for each set of picks, before and after editing, at equal particle counts."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from picksort.core.progress import Progress
from picksort.particles.methods.stack import Stack
from picksort.volumes.methods.fsc import shell_correlation
from picksort.volumes.methods.superposition import superpose
from picksort.volumes.refine import LEAST_IN_HALF, RefineResult, RefineSettings, refine_stack

STAGES = ("unedited", "edited")


@dataclass(frozen=True)
class Candidates:
    """One set's extracted picks. All are ``(n,)``."""

    rows: np.ndarray
    """In the stack."""
    halves: np.ndarray
    """0 or 1, by the object and not the pick, so that no object is in different halves of any two sets."""
    kept: np.ndarray
    """Whether class editing kept the object."""
    ranks: np.ndarray
    """A random order of the objects, the same for every set, so that sets differ only by what they picked."""

    @property
    def room(self) -> int:
        """How many edited particles each half can have."""
        return int(np.bincount(self.halves[self.kept], minlength=2).min())

    def drawn(self, stage: str, each_half: int) -> np.ndarray:
        """The positions of so many picks in each half."""
        order = np.argsort(self.ranks, kind="stable")
        order = order[self.kept[order]] if stage == STAGES[1] else order
        return np.sort(np.concatenate([order[self.halves[order] == half][:each_half] for half in (0, 1)]))


def refine_sets(
    stack: Stack,
    sets: Mapping[str, Candidates],
    most: int,
    model: torch.Tensor,
    settings: RefineSettings,
    progress: Progress,
) -> dict[tuple[str, str], RefineResult]:
    """Refine each set that is large enough, from one model, on as many particles as the smallest keeps."""
    sets = {name: each for name, each in sets.items() if each.room >= LEAST_IN_HALF}
    each_half, maps = min([most // 2, *(each.room for each in sets.values())]), {}
    for (name, candidates), stage in itertools.product(sets.items(), STAGES):

        def report(step: str, done: int, total: int, title: str = f"{name}, {stage}") -> None:
            progress(f"{title}: {step}", done, total)

        drawn = candidates.drawn(stage, each_half)
        part = stack.part(candidates.rows[drawn])
        maps[name, stage] = refine_stack(part, candidates.halves[drawn], model, settings, report)
    return maps


def between(first: RefineResult, second: RefineResult) -> np.ndarray:
    """The mean FSC of each half of one map with the other half of another. Those share no particle."""
    placement = superpose(torch.from_numpy(second.filtered), torch.from_numpy(first.filtered))
    pairs = zip(torch.from_numpy(first.halves), torch.from_numpy(second.halves).flip(0), strict=True)
    return np.mean([shell_correlation(ours, placement.apply(theirs)) for ours, theirs in pairs], axis=0)
