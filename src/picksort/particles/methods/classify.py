"""2D classes: learn them on a sample of the particles, then place every particle and add up the averages."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from picksort.core.choices import check_choice
from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.particles.methods.alignment import Matches, Prepared
from picksort.particles.methods.averages import Averager
from picksort.particles.methods.checkpoints import Checkpoints, SavedValues
from picksort.particles.methods.evidence import beyond_noise
from picksort.particles.methods.learner import Learner, Stage
from picksort.particles.methods.msa import cluster
from picksort.particles.methods.placer import Placer
from picksort.particles.methods.quality import GOOD, class_medians, judge_classes, member_fits
from picksort.particles.methods.references import as_vectors, posed
from picksort.particles.methods.resolution import by_ring, free_correlation
from picksort.particles.methods.stack import Stack, Weighting
from picksort.particles.methods.steerable import Basis, Samples

METHODS = ("likelihood", "msa")
SMALLEST_DIAMETER_PX = 10

_STAGES = (
    Stage(cycles=6, passes=3, rings=2),
    Stage(cycles=8, passes=4, rings=2, centres=True, splits=True),
    Stage(cycles=10, passes=3, rings=1, centres=True, splits=True),
    Stage(cycles=12, passes=4, rings=1),
    Stage(cycles=16, passes=1, rings=1),
)
_MSA_ROUNDS = 6
_SAMPLE, _SAMPLE_PER_CLASS = 10_000, 150


@dataclass(frozen=True)
class ClassSettings:
    """What to ask of ``classify``. The diameter is that of the circular mask."""

    count: int
    diameter_px: float
    method: str = "likelihood"
    seed: int = 0

    def check(self, particles: int, box: int) -> None:
        """Refuse settings that cannot work for this many particles in this box."""
        check_choice("method", self.method, METHODS)
        if self.count < 1:
            raise PicksortError(f"Ask for at least one class, not {self.count}.")
        if self.count > particles:
            raise PicksortError(
                f"There are more classes ({self.count}) than particles ({particles}). Lower `count`."
            )
        if not SMALLEST_DIAMETER_PX <= self.diameter_px <= box:
            raise PicksortError(
                f"The diameter must be between {SMALLEST_DIAMETER_PX} px and the particles' box of {box} px, not "
                f"{self.diameter_px:.0f} px. A size in ångströms is written as 180A."
            )


@dataclass(frozen=True)
class Classes:
    """Classes, the best first, and each particle's place in them."""

    averages: np.ndarray
    """``(classes, box, box)``."""
    sizes: np.ndarray
    resolution_px: np.ndarray
    """The period down to which the halves of each class agree."""
    quality: np.ndarray
    """From 0 to 1: see ``judge_classes``."""
    groups: np.ndarray
    """1 for the specimen, 2 and up for particles of another size or shape, and 0 for the rest."""
    labels: np.ndarray
    """``(n,)``: each particle's class, from 0."""
    psi_deg: np.ndarray
    """``(n,)``: RELION's in-plane angle."""
    offsets_yx: np.ndarray
    """``(n, 2)``: where the class's centre lies, in pixels from index ``box // 2``; minus RELION's origin."""
    fits: np.ndarray
    """``(n,)``: how well each matches its class: see ``member_fits``."""


def classify(
    stack: Stack,
    settings: ClassSettings,
    device: torch.device | None = None,
    progress: Progress = silent,
    saved: SavedValues | None = None,
) -> Classes:
    """Align and classify particles with no reference. Memory grows with the classes, not with the particles.

    With ``saved`` values, an interrupted run goes on from its last pass, to the same result.
    """
    settings.check(stack.count, stack.box)
    weighting = Weighting(stack, settings.diameter_px, device or torch.device("cpu"))
    checkpoints = Checkpoints(saved)
    bases = stage_bases(stack.box, settings.diameter_px, weighting.device)
    size = min(stack.count, max(_SAMPLE, _SAMPLE_PER_CLASS * settings.count))
    chosen = np.sort(np.random.default_rng(settings.seed).choice(stack.count, size, replace=False))
    learner = Learner(
        load_particles(weighting, bases[0].samples, chosen, progress),
        weighting.noise,
        settings.seed,
        checkpoints,
    )
    learn = _learn_msa if settings.method == "msa" else _learn
    placer, correlation = learn(learner, settings, bases, progress)

    averager = Averager(weighting, settings.count, settings.diameter_px)
    rest = np.setdiff1d(np.arange(stack.count), chosen)
    batches = [*weighting.batches(chosen), *weighting.batches(rest)]
    matches, expected = placer.place_all(batches, learner.matches, averager, checkpoints, progress)
    order = torch.as_tensor(np.argsort(np.concatenate(batches)), device=weighting.device)
    most = by_ring(correlation, stack.box, settings.diameter_px, stack.count / size)
    return _ranked(matches[order], expected[order], averager, most)


def stage_bases(box: int, diameter_px: float, device: torch.device) -> list[Basis]:
    """The basis of each stage of learning, from coarse detail to fine. They share their ``samples``."""
    limits = [min(stage.cycles, 0.45 * diameter_px) for stage in _STAGES]
    samples = Samples(box, diameter_px, limits[-1], device)
    return [Basis(samples, limit) for limit in limits]


def load_particles(
    weighting: Weighting, samples: Samples, indices: np.ndarray, progress: Progress
) -> Prepared:
    """Some of a stack's particles, ready for matching."""
    values = torch.empty(len(indices), len(samples.k_yx), dtype=torch.complex64, device=weighting.device)
    squares, done = torch.empty(len(indices), len(weighting.noise), device=weighting.device), 0
    for batch in weighting.batches(indices):
        progress("Reading particles", done, len(indices))
        spectra, squares[done : done + len(batch)] = weighting(batch)
        values[done : done + len(batch)] = samples.take(spectra)
        done += len(batch)
    return Prepared(values, squares)


def _ticker(learner: Learner, passes: int, progress: Progress) -> Callable[[], None]:
    done = itertools.count(1)
    return lambda: progress("Learning classes", next(done), (passes + 1) * len(learner.batches))


def _learn(
    learner: Learner, settings: ClassSettings, bases: list[Basis], progress: Progress
) -> tuple[Placer, torch.Tensor]:
    tick = _ticker(learner, sum(stage.passes for stage in _STAGES), progress)
    learner.regroup(settings.count)
    for stage, basis in zip(_STAGES, bases, strict=True):
        learner.run(basis, stage, tick)
    return Placer(list(map(learner.model, bases[::2]))), free_correlation(learner, bases[::2], tick)


def _learn_msa(
    learner: Learner, settings: ClassSettings, bases: list[Basis], progress: Progress
) -> tuple[Placer, torch.Tensor]:
    """Align all to their one average. Then cluster, align to the clusters' averages, and cluster again."""
    again = replace(_STAGES[2], passes=2, splits=False)
    tick = _ticker(
        learner, _STAGES[0].passes + _STAGES[1].passes + again.passes * (_MSA_ROUNDS - 1), progress
    )
    for stage, basis in zip(_STAGES[:2], bases, strict=False):
        learner.run(basis, replace(stage, centres=False), tick)
    for rounds_left in reversed(range(_MSA_ROUNDS)):
        vectors = as_vectors(posed(learner.particles, learner.matches, bases[2]))
        clusters = cluster(vectors, settings.count, settings.seed)
        learner.regroup(settings.count, clusters.nearest(vectors))
        if rounds_left:
            learner.run(bases[2], again, tick)
    return Placer(list(map(learner.model, bases[:3])), clusters), free_correlation(learner, bases[:3], tick)


def _ranked(matches: Matches, expected: torch.Tensor, averager: Averager, most: torch.Tensor) -> Classes:
    averages, resolution = (values.cpu().numpy() for values in averager.finish(most))
    labels, turns, offsets, scores, *_ = (values[:, 0] for values in matches.arrays())
    sizes, before = averager.sizes, averager.weighting.stack.offsets_yx
    usual = class_medians(scores, labels, len(sizes))
    proven = beyond_noise(scores, labels, averager.signal()[:, : most.shape[1]].cpu().numpy())
    quality, groups = judge_classes(averages, usual, sizes, proven, resolution, averager.diameter_px)
    order = np.lexsort((-sizes, resolution, -quality.round(1), quality < GOOD, groups, groups == 0))
    return Classes(
        averages[order],
        sizes[order],
        resolution[order],
        quality[order],
        groups[order],
        np.argsort(order)[labels],
        (180 - np.degrees(turns.astype(float))) % 360 - 180,
        offsets if before is None else offsets + before,
        member_fits(scores, expected.cpu().numpy(), labels),
    )
