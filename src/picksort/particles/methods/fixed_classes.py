"""2D classes that have been learnt and are held fixed, so that further particles can be placed in them."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import torch

from picksort.core.progress import silent
from picksort.particles.methods.alignment import Matches, Prepared
from picksort.particles.methods.checkpoints import Checkpoints
from picksort.particles.methods.classify import load_particles, stage_bases
from picksort.particles.methods.learner import Learner
from picksort.particles.methods.quality import member_fits
from picksort.particles.methods.references import Model, estimate, locate
from picksort.particles.methods.stack import Stack, Weighting


@dataclass(frozen=True)
class Places:
    """Each particle's place in the classes. The fields are those of ``Classes``."""

    labels: np.ndarray
    psi_deg: np.ndarray
    offsets_yx: np.ndarray
    fits: np.ndarray


class FixedClasses:
    """The classes that a stack's particles give, with their ``labels`` from 0, their angles and its offsets."""

    def __init__(
        self, stack: Stack, labels: np.ndarray, psi_deg: np.ndarray, diameter_px: float, device: torch.device
    ) -> None:
        self._weighting = Weighting(stack, diameter_px, device)
        bases = stage_bases(stack.box, diameter_px, device)[::2]
        members = load_particles(self._weighting, bases[0].samples, np.arange(stack.count), silent)
        learner = Learner(members, self._weighting.noise, 0, Checkpoints(None))
        learner.regroup(int(labels.max()) + 1, torch.tensor(labels))
        learner.matches.turn[:, 0] = torch.tensor(-np.radians(psi_deg))
        sums = [torch.stack(learner.batch_sums(basis)) for basis in bases]
        self._models = [estimate(basis, own.sum(0)) for basis, own in zip(bases, sums, strict=True)]
        # A member scores well against an average that holds its own noise. A newcomer has no such help, so it is
        # measured by what members score against the averages of the others.
        self._members = [
            _matched([estimate(bases[-1], sums[-1].sum(0) - own)], members[rows])
            for rows, own in zip(learner.batches, sums[-1], strict=True)
        ]

    def place(self, stack: Stack) -> Places:
        """Find the class and pose of other particles of the same box and pixel size."""
        weighting, found = copy(self._weighting), []
        weighting.stack = stack
        for batch in weighting.batches(np.arange(stack.count)):
            particles = load_particles(weighting, self._models[0].basis.samples, batch, silent)
            found.append(_matched(self._models, particles))
        matches, expected = zip(*found, *self._members, strict=True)
        labels, turns, offsets, scores, *_ = (own[:, 0] for own in Matches.joined(list(matches)).arrays())
        fits = member_fits(scores, torch.cat(expected).cpu().numpy(), labels, stack.count)
        new, before = slice(stack.count), 0 if stack.offsets_yx is None else stack.offsets_yx
        psi_deg = (180 - np.degrees(turns[new].astype(float))) % 360 - 180
        return Places(labels[new], psi_deg, offsets[new] + before, fits[new])


def _matched(models: list[Model], particles: Prepared) -> tuple[Matches, torch.Tensor]:
    """The particles' poses, and what each would score as a perfect member of its class."""
    matches, finest = locate(models, particles)[0], models[-1]
    expected = finest.matcher.expected(particles, matches)
    return finest.matcher.polished(particles, matches, finest.step_px / 2), expected
