"""Refining poses and map together, in two halves that share at most what passes the starting filter.

Each iteration aligns each half to its own map, filtered by the halves' FSC and cut off where that falls under
0.143. A sample of the particles is searched globally until the FSC stops rising; then all of them are; then
poses are only polished, until it stops again. Reference: Scheres and Chen, Nat Methods 9:853 (2012).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from picksort.core.progress import Progress, silent
from picksort.particles.methods.alignment import Prepared
from picksort.volumes.methods.agreement import in_frame_of
from picksort.volumes.methods.filters import (
    envelope,
    filtered,
    low_pass,
    masked,
    mirrored,
    rescaled,
    soft_sphere,
)
from picksort.volumes.methods.fsc import last_shell, shell_correlation
from picksort.volumes.methods.poses import Poses, random_rotations
from picksort.volumes.methods.projection import Projector
from picksort.volumes.methods.reconstruction import Backprojector, HalfPlane
from picksort.volumes.methods.search import GlobalSearch, Guesses, LocalSearch, Viewer
from picksort.volumes.methods.symmetry import Symmetry

GLOBAL, LOCAL, DONE = "global", "local", "done"
_COARSE_CYCLES, _FINE_CYCLES = 6, 12
"""The detail across the diameter with which shifts are first searched, and the most that a global search uses."""
_CANDIDATES = 3
_SAMPLE = 4000
_GAIN = 0.01
"""The least rise in the area under the FSC that counts as progress."""
_PATIENCE = 3
"""How many iterations without progress end a global search whose map is still coarse."""
_STILL_DEG = 0.5
"""With a smaller median change of pose, further such iterations would find the same."""
_MOST_ITERATIONS = 40
_LEAKAGE, _LEAKY_SLICES = 0.22, 4000
"""The FSC that aligned noise leaks into the shells past a filter, and from how many slices it does."""
_LOOK_AHEAD = 1.5
"""Maps are built this many times finer than the particles were aligned, to see how far the FSC now goes."""


@dataclass(frozen=True)
class Iteration:
    """One line of a refinement's history."""

    search: str
    particles: int
    limit: float
    """The finest shell used for alignment."""
    reached: int
    """The last shell in which the halves then agreed."""
    area: float
    """Under the FSC."""
    moved_deg: float
    """The median change of pose."""


@dataclass(frozen=True)
class State:
    """All that the next iteration needs, so that a refinement can be saved and resumed."""

    references: np.ndarray
    """``(2, size, size, size)``: each half's map, filtered and masked."""
    limit: float
    poses: Poses
    scores: np.ndarray
    """``(n,)``: each particle's log odds against pure noise; NaN until it has been aligned."""
    search: str = GLOBAL
    whole: bool = False
    """Whether all the particles are in use."""
    stalls: int = 0
    history: tuple[Iteration, ...] = ()
    independent: bool = False
    """Whether each half began from a model of its own. They then share nothing at all."""


class Refinement:
    """The iterations of one job. ``halves`` holds 0 or 1 for each particle; ``start`` is the filter's shell."""

    def __init__(
        self, viewer: Viewer, symmetry: Symmetry, halves: np.ndarray, start: float, seed: int = 0
    ) -> None:
        self.viewer, self.symmetry, self.halves, self.start, self.seed = viewer, symmetry, halves, start, seed
        order = np.random.default_rng([seed, 2]).permutation(len(halves))
        self._members = [np.flatnonzero(halves == half) for half in (0, 1)]
        self._samples = [np.sort(order[halves[order] == half][: _SAMPLE // 2]) for half in (0, 1)]

    def begin(self, reference: torch.Tensor) -> State:
        """The state before the first iteration, from a map that spans the particles' box, on any scale."""
        volume = self._prepared(reference, self.start)
        return self._first_state(torch.stack([volume, volume]), self.start, independent=False)

    def begin_apart(self, models: torch.Tensor) -> State:
        """The same from a map for each half. They keep their detail, since what they agree on is evidence."""
        limit = min(_FINE_CYCLES / self.viewer.share, self.viewer.stack.box // 2)
        volumes = torch.stack([self._prepared(model, limit) for model in models])
        return self._first_state(volumes, limit, independent=True)

    def _prepared(self, model: torch.Tensor, limit: float) -> torch.Tensor:
        viewer, size = self.viewer, working_box(limit, self.viewer.stack.box)
        volume = masked(
            rescaled(model, size, len(model) / size), soft_sphere(size, viewer.share, viewer.device)
        )
        return on_particles_scale(viewer, low_pass(volume, limit), limit)

    def _first_state(self, references: torch.Tensor, limit: float, independent: bool) -> State:
        count = len(self.halves)
        poses = Poses(np.tile(np.eye(3, dtype=np.float32), (count, 1, 1)), np.zeros((count, 2), np.float32))
        whole = sum(map(len, self._samples)) == count
        scores = np.full(count, np.nan)
        return State(references.cpu().numpy(), limit, poses, scores, whole=whole, independent=independent)

    def advance(self, state: State, progress: Progress = silent) -> State:
        """Do one iteration."""
        state = self._superposed(state)
        members = self._members if state.whole else self._samples
        radius = min(self.viewer.stack.box // 2, math.ceil(_LOOK_AHEAD * state.limit) + 4)
        sums, used = Backprojector(radius, 2, self.viewer.device), np.concatenate(members)
        poses, scores = self._align(state, members, sums, progress)
        sums.close(self.symmetry)
        moved = np.median(self.symmetry.angles_between(poses.matrices[used], state.poses.matrices[used]))
        curve, swapped = self._agreement(sums)
        reached = last_shell(curve)
        area = float(curve[: reached + 1].sum())
        line = Iteration(state.search, len(used), state.limit, reached, area, float(moved))
        finer = state.independent or is_informative(curve, self.start, self.symmetry, len(used))
        limit = min(max(reached + 0.5, self.start) if finer else self.start, radius)
        poses = poses.mirrored(self.halves == 1) if swapped else poses
        references = self._references(sums, limit, state.independent).cpu().numpy()
        following = replace(state, references=references, limit=limit, poses=poses, scores=scores)
        return _scheduled(following, line, sharp=state.limit * self.viewer.share >= _FINE_CYCLES)

    def _superposed(self, state: State) -> State:
        """Independent halves, laid on each other again while their maps are coarse or free to drift."""
        coarse = state.limit * self.viewer.share < _FINE_CYCLES
        adrift = coarse or self.symmetry.name.startswith("C")
        if not (state.independent and state.history and state.search == GLOBAL and adrift):
            return state
        first, second = torch.as_tensor(state.references)
        return replace(
            state, references=torch.stack([first, in_frame_of(second, first, self.symmetry)]).numpy()
        )

    def _align(
        self, state: State, members: list[np.ndarray], sums: Backprojector, progress: Progress
    ) -> tuple[Poses, np.ndarray]:
        """New poses and scores, with each half's members aligned and added to its sums."""
        viewer, done = self.viewer, 0
        plane = HalfPlane(viewer.stack.box, sums.radius, viewer.device)
        matrices, offsets, scores = (each.copy() for each in (*vars(state.poses).values(), state.scores))
        stage = f"Iteration {len(state.history) + 1}, {state.search} search"
        for half, indices in enumerate(members):
            aligner = _Aligner(self, state, half)
            for batch in viewer.weighting.batches(indices):
                progress(stage, done, sum(map(len, members)))
                spectra, ctf_squares = viewer.weighting(batch)
                found = aligner(Prepared(viewer.samples.take(spectra), ctf_squares), batch)[:, 0]
                data = viewer.for_maps(spectra, plane, found.offsets_yx)
                weights = viewer.stack.transfer(batch, *plane.k_yx.T).square()
                sums.add(data, weights, plane.k_yx, found.matrices, torch.full_like(found.scores, half))
                for known, new in zip((matrices, offsets, scores), vars(found).values(), strict=True):
                    known[batch] = new.cpu().numpy()
                done += len(batch)
        return Poses(matrices, offsets), scores

    def in_hand_of(self, reference: torch.Tensor, state: State) -> Poses:
        """The poses, mirrored if that suits the unfiltered reference better. A filtered one may show no hand."""
        volume = torch.as_tensor(state.references.sum(0), device=reference.device)
        model = rescaled(reference, len(volume), len(reference) / len(volume))
        same, other = ((each * model).sum().abs() for each in (volume, mirrored(volume)))
        return state.poses.mirrored(np.full(len(state.poses), bool(other > same)))

    def _agreement(self, sums: Backprojector) -> tuple[np.ndarray, bool]:
        """The halves' FSC. If they have grown into opposite hands, the second is mirrored, and that is reported."""
        size = working_box(sums.radius, self.viewer.stack.box)
        first, second = (sums.volume(size, half).cpu() for half in (0, 1))
        same, other = (
            shell_correlation(first, each)[: int(sums.radius) + 1] for each in (second, mirrored(second))
        )
        if swapped := bool(other.sum() > same.sum() + 0.5):
            sums.sums[1, 1].neg_()
        return other if swapped else same, swapped

    def _references(self, sums: Backprojector, limit: float, independent: bool) -> torch.Tensor:
        size = working_box(sums.radius, self.viewer.stack.box)
        mask = soft_sphere(size, self.viewer.share, self.viewer.device)
        volumes = masked(torch.stack([sums.volume(size, half) for half in (0, 1)]), mask)
        masks = mask * torch.stack([envelope(volume, self.viewer.share) for volume in volumes])
        curve = shell_correlation(*masked(volumes, masks).cpu())
        ridge = 1 / torch.as_tensor(curve).to(mask).clamp(0.01, 1) - 1
        volumes = torch.stack([sums.volume(size, half, ridge) for half in (0, 1)])
        if not independent:  # The coarsest detail is shared, so that the halves cannot drift apart.
            volumes += low_pass(volumes.mean(0) - volumes, self.start)
        volumes = masked(filtered(volumes, mask.new_ones(math.ceil(limit))), masks)
        # Noise aligned to a map that ends abruptly would ring, and so agree in the shells beyond.
        return volumes if independent or limit > self.start else low_pass(volumes, self.start)


def is_informative(curve: np.ndarray, start: float, symmetry: Symmetry, particles: int) -> bool:
    """Whether halves agree past the starting filter's shell by more than leakage and chance can explain.

    What they share leaks into the next shell or two. If the alignment followed that, it would creep outwards on
    pure noise. The leak grows with the number of slices. Chance is greater with symmetry, which leaves
    fewer independent values in a shell.
    """
    shells = np.arange(len(curve))[min(math.ceil(start + 1), len(curve) - 3) :][:3]
    chance = math.sqrt(symmetry.order / (math.pi * np.square(shells).sum()))
    leakage = _LEAKAGE * min(1, particles * symmetry.order / _LEAKY_SLICES)
    return bool(curve[shells].mean() > np.clip(leakage + 1.5 * chance, 0.12, 0.7))


def _scheduled(state: State, line: Iteration, sharp: bool) -> State:
    """The state with a line added, and what to do next. A ``sharp`` map had all that a global search can use."""
    best = max((past.area for past in state.history), default=0.0)
    stalls = 0 if line.area > (1 + _GAIN) * best else state.stalls + 1
    state, count = replace(state, history=(*state.history, line), stalls=stalls), len(state.history) + 1
    if state.search == LOCAL:
        return replace(state, search=DONE) if stalls >= 1 or count >= _MOST_ITERATIONS else state
    if sharp and line.particles > _SAMPLE:  # A second such pass would cost much and change little.
        return replace(state, search=LOCAL, stalls=0)
    settled = sharp or line.moved_deg < _STILL_DEG
    if stalls >= (1 if settled else _PATIENCE) or count >= _MOST_ITERATIONS // 2:
        return replace(state, search=LOCAL if state.whole else GLOBAL, whole=True, stalls=0)
    return state


class _Aligner:
    """Gives batches of one half their best poses in one iteration."""

    def __init__(self, job: Refinement, state: State, half: int) -> None:
        viewer, self.state, self.symmetry = job.viewer, state, job.symmetry
        volume = torch.as_tensor(state.references[half], device=viewer.device)
        self.local, self.levels = LocalSearch(viewer, volume, state.limit), []
        if state.search == GLOBAL:
            spin = random_rotations(1, np.random.default_rng([job.seed, 3, len(state.history), half]))[0]
            cycles = min(max(math.ceil(state.limit * viewer.share), _COARSE_CYCLES), _FINE_CYCLES)
            self.levels = [
                GlobalSearch(viewer, volume, job.symmetry, each, spin) for each in (_COARSE_CYCLES, cycles)
            ]

    def __call__(self, particles: Prepared, indices: np.ndarray) -> Guesses:
        fields = (*vars(self.state.poses).values(), self.state.scores)
        guesses = Guesses(
            *(torch.as_tensor(field[indices, None]).to(particles.ctf_squares) for field in fields)
        )
        if self.levels:
            coarse, fine = self.levels
            around = coarse(particles, torch.zeros_like(guesses.offsets_yx[:, 0]), 3, 1).offsets_yx[:, 0]
            fresh = fine(particles, around, 1, 24).distinct(_CANDIDATES, self.symmetry, 1.5 * fine.spacing)
            guesses = fresh if guesses.scores.isnan().all() else Guesses.joined([guesses, fresh], 1)
            guesses = self.local(particles, indices, guesses, 2).best()
        return self.local(particles, indices, guesses, 3)


def working_box(radius: float, box: int) -> int:
    """The side of a small box that holds detail to ``radius`` cycles."""
    return min(box, 8 * math.ceil((2 * radius + 2) / 8))


def on_particles_scale(viewer: Viewer, volume: torch.Tensor, radius: float) -> torch.Tensor:
    """A map with the particles' sign, whose projections would explain half of their power within ``radius``."""
    points, stack = viewer.points(radius), viewer.stack
    views = torch.as_tensor(Symmetry.named("C1").directions(0.4)).to(volume)
    slices = viewer.slices(Projector(volume, radius), views, points)
    sample = np.unique(np.linspace(0, stack.count - 1, 500).astype(int))
    total = sum(
        viewer.samples.take(viewer.weighting(batch)[0])[:, :points].sum(0)
        for batch in viewer.weighting.batches(sample)
    )
    seen = (stack.transfer(sample, *viewer.k_yx[:points].T).square().mean(0) * slices.abs().square()).mean()
    sign = torch.copysign(seen.new_ones(()), (slices.mean(0).conj() * total).real.sum())
    return volume * sign / seen.sqrt().clamp_min(1e-30)
