"""The last pass of 2D classification: every particle gets its pose, and joins its average."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch

from picksort.core.progress import Progress
from picksort.particles.methods.alignment import Matches, Prepared
from picksort.particles.methods.averages import Averager
from picksort.particles.methods.checkpoints import Checkpoints
from picksort.particles.methods.msa import Clusters
from picksort.particles.methods.references import Model, as_vectors, locate


@dataclass(frozen=True)
class Placer:
    """The learnt classes, held fixed, from coarse detail to fine."""

    models: list[Model]
    clusters: Clusters | None = None
    """If given, these decide the class, and the models only the pose."""

    def place_all(
        self,
        batches: list[np.ndarray],
        learnt: Matches,
        averager: Averager,
        checkpoints: Checkpoints,
        progress: Progress,
    ) -> tuple[Matches, torch.Tensor]:
        """The poses of all the batches, whose first rows are ``learnt`` already, and a perfect member's scores."""
        model, done, total = self.models[-1], 0, sum(map(len, batches))
        saved = itertools.takewhile(
            bool, (checkpoints.load(("placed", block)) for block in itertools.count())
        )
        blocks = [Matches.of_arrays(arrays, averager.weighting.device) for arrays in saved]
        known, unsaved, count = Matches.joined([learnt, *blocks]), [], len(blocks)
        parts, expected = [], []
        for batch in batches:
            progress("Averaging", done, total)
            spectra, ctf_squares = averager.weighting(batch)
            particles = Prepared(model.basis.samples.take(spectra), ctf_squares)
            if done + len(batch) <= len(known.score):
                matches = known[done : done + len(batch)]
            else:
                matches = self._place(particles)
                unsaved.append(matches[max(0, len(known.score) - done) :])  # Batches vary with free memory.
            parts.append(model.matcher.polished(particles, matches, model.step_px / 2))
            expected.append(model.matcher.expected(particles, matches))
            averager.add(spectra, ctf_squares, parts[-1])
            done += len(batch)
            if unsaved and checkpoints.due():
                checkpoints.save(("placed", count), Matches.joined(unsaved).arrays())
                unsaved, count = [], count + 1
        return Matches.joined(parts), torch.cat(expected)

    def _place(self, particles: Prepared) -> Matches:
        matches, coefficients = locate(self.models, particles)
        if self.clusters:
            matches.reference[:, 0] = self.clusters.nearest(as_vectors(coefficients))
        return matches
