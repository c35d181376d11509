"""Poses and a map from particles, with or without a reference."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from picksort.core.errors import PicksortError
from picksort.core.notes import job_notes
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.particle_labels import shifts_yx
from picksort.io.volumes import SCORE, open_map, with_poses
from picksort.particles.methods.stack import Stack
from picksort.particles.particles import Particles, ParticleSource, open_particles
from picksort.volumes.fsc import read_into_box
from picksort.volumes.halves import half_sets
from picksort.volumes.maps import MapResult, map_files
from picksort.volumes.methods.agreement import (
    agreed_shell,
    is_one_smooth_structure,
    is_one_structure,
    shape_correlation,
)
from picksort.volumes.methods.filters import masked, soft_sphere
from picksort.volumes.methods.poses import Poses, to_euler
from picksort.volumes.methods.projection import asymmetry
from picksort.volumes.methods.reconstruction import reconstruct_halves
from picksort.volumes.methods.refinement import DONE, Iteration, Refinement, State, is_informative
from picksort.volumes.methods.search import Viewer
from picksort.volumes.methods.starting import independent_starts
from picksort.volumes.methods.symmetry import Symmetry
from picksort.volumes.reconstruct import check_memory

LEAST_IN_HALF = 10
NO_HAND = "The hand is undetermined: with no reference, the map is as likely to be the mirror image."
NO_MAP = (
    "There is no map: the two halves, each from a start of its own, did not reach one structure. Do not interpret "
    "what is shown. Check the particles, their diameter and the symmetry, or give more particles or a reference."
)
_START_CYCLES = 5
"""The default starting filter passes this many cycles across the diameter."""
_LEAST_DIAMETER_PX = 12
_AXES_CYCLES, _MOST_ASYMMETRY = 8, 0.25


@dataclass(frozen=True, kw_only=True)
class RefineResult(MapResult):
    """A refined map, with all that a ``MapResult`` has, and how it was reached.

    Attributes
    ----------
    particles : Particles
        The input, with each particle's pose, half and log odds against pure noise.
    independent : bool
        Whether each half began from a model of its own. If those reach no one structure, ``resolution`` is None.
    diameter, start_resolution : float
        Of the round mask, and the starting filter, in Å. Only agreement on finer detail counts.
    iterations : pandas.DataFrame
        ``iteration``, ``search``, ``particles``, ``resolution`` in Å and the median ``change_deg`` of pose.
    resumed : int
        How many of those an interrupted run had done.
    """

    particles: Particles
    independent: bool
    diameter: float
    start_resolution: float
    iterations: pd.DataFrame = field(repr=False)
    resumed: int

    @cached_property
    def agreement(self) -> np.ndarray:
        """By shell, the FSC of the halves' features: what is left of them without their overall round shape."""
        first, second = torch.from_numpy(self.halves)
        return shape_correlation(first, second, self.diameter / self.width)

    @cached_property
    def informative(self) -> bool:
        """Whether the halves agree clearly beyond the starting filter. If not, nothing was learnt."""
        start, share = self.width / self.start_resolution, self.diameter / self.width
        if self.independent:
            detailed = is_one_structure(self.agreement, share, self.symmetry, start)
            return detailed or is_one_smooth_structure(self.agreement, self.curve, share, start)
        return is_informative(self.curve, start, self.symmetry, len(self.poses))

    @cached_property
    def _finest(self) -> float:
        """Halves that have found nothing agree a little past the starting filter, which does not count."""
        if not self.informative:
            return self.start_resolution
        if self.independent:
            return self.width / agreed_shell(self.agreement, self.diameter / self.width, self.symmetry)
        return 0.0

    def _claimed(self, resolution: float | None) -> float | None:
        return None if self.independent and not self.informative else super()._claimed(resolution)

    def _plotted_curves(self) -> dict[str, np.ndarray]:
        more = {"features of the independent starts": self.agreement} if self.independent else {}
        return super()._plotted_curves() | more

    def summary(self) -> str:
        """The resolution, as a sentence."""
        if self.independent and not self.informative:
            return "There is no map: two independent starts did not reach one structure."
        return super().summary()

    def doubts(self) -> list[str]:
        """What a reader of the resolution must know."""
        unmoved = (
            f"The resolution is no better than the starting filter of {self.start_resolution:.0f} Å, so the map "
            "shows only what it started from. Check the particles, their diameter and the symmetry."
        )
        failed = NO_MAP if self.independent else unmoved
        return super().doubts() if self.informative else [failed, *super().doubts()]

    def figures(self) -> dict[str, Any]:
        """The figures that ``--json`` prints."""
        start = {
            "independent_starts": self.independent,
            "start_resolution": round(self.start_resolution, 2),
            "informative": self.informative,
        }
        history = {"resumed": self.resumed, "iterations": self.iterations.to_dict("records")}
        return start | super().figures() | history


def refine(
    particles: ParticleSource,
    out: PathLike | None = None,
    *,
    reference: PathLike | np.ndarray | None = None,
    symmetry: str = "C1",
    diameter: Size | None = None,
    start_resolution: float | None = None,
    use_ctf: bool = True,
    pixel_size: float | None = None,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> RefineResult:
    """Find each particle's pose, and the map, in two independent halves. An interrupted run resumes.

    Parameters
    ----------
    particles : path, Particles or result
        A RELION STAR file, a folder that holds ``particles.star``, or what ``extract`` or ``keep`` returned. Its
        shifts are kept, and its halves unless they part the repeats of a particle. Its angles are not used.
    out : path, optional
        The folder for ``particles.star`` and for all that ``reconstruct`` writes.
    reference : path or numpy.ndarray, optional
        An MRC map of any box and pixel size, or a ``[z, y, x]`` cube that spans the particles' box, with RELION's
        symmetry axes. Without one, each half builds its own starting model, only what they agree on is claimed,
        and the hand is undetermined. A ``(2, z, y, x)`` pair serves as those models, so each must have seen
        nothing of the other half: the ``halves`` of an earlier such run will do.
    symmetry : str
        Cn, Dn, T, O, I or I1.
    diameter : float or str, optional
        Of the round mask, in the particles' pixels or as ``"180A"``. By default that of ``classes``.
    start_resolution : float, optional
        The filter on the reference, in Å. By default a fifth of the diameter.
    pixel_size : float, optional
        Of the particles, in Å, in place of their own.

    Returns
    -------
    RefineResult

    Examples
    --------
    >>> import picksort
    >>> from picksort.simulate.volumes import posed_particles
    >>> particles = posed_particles("O", count=40)
    >>> start = picksort.reconstruct(particles, symmetry="O").map
    >>> result = picksort.refine(particles, reference=start, symmetry="O")
    >>> result.informative, result.halves.shape
    (True, (2, 24, 24, 24))
    """
    group, source, chosen = Symmetry.named(symmetry), open_particles(particles), choose_device(device)
    files, notes = map_files(out, more=["particles.star"]), [NO_HAND] if reference is None else []
    if not overwrite:
        check_not_inputs(files, source.path, None if isinstance(reference, np.ndarray) else reference)
    stack = source.stack(use_ctf, pixel_size)
    halves, repeats = half_sets(source, stack, seed, LEAST_IN_HALF)
    diameter_px, width = source.mask_px(stack, diameter), stack.box * stack.pixel_size
    start = _starting_filter(stack, diameter_px, start_resolution)
    check_memory(stack.box, chosen)
    model = None if reference is None else _read_reference(reference, stack, diameter_px, group, notes)
    settings = group.name, diameter_px, start, seed, str(chosen), use_ctf, stack.pixel_size, model
    journal = Journal(("refine", source.identity, settings), (State, Poses, Iteration))
    with journal, Outputs(overwrite) as outputs:
        outputs.check(*files)
        job = Refinement(Viewer(stack, diameter_px, chosen), group, halves, width / start, seed)
        state, resumed = _iterate(job, model, journal, progress)
        whole, both = reconstruct_halves(stack, state.poses, halves, group, chosen, progress)
        origins = (shifts_yx(source, stack.pixel_size) - state.poses.offsets_yx) * stack.pixel_size
        posed = with_poses(source, to_euler(state.poses.matrices), origins, halves)
        posed = posed.with_rows(posed.rows.assign(**{SCORE: state.scores.round(2)}))
        result = RefineResult(
            whole,
            both,
            stack.pixel_size,
            group,
            state.poses,
            used_ctf=stack.ctfs is not None,
            particles=posed.with_sizes(stack.box, stack.pixel_size),
            independent=state.independent,
            diameter=diameter_px * stack.pixel_size,
            start_resolution=start,
            iterations=_history(state, width),
            resumed=resumed,
        )
        result.notes.extend(job_notes(result.doubts(), source.notes, repeats, notes))
        if out is not None:
            result.particles.write(files[-1], outputs)
            result.write(out, outputs)
    return result


def _starting_filter(stack: Stack, diameter_px: float, asked: float | None) -> float:
    """In Å."""
    if not _LEAST_DIAMETER_PX <= diameter_px <= stack.box:
        raise PicksortError(
            f"`diameter` must be between {_LEAST_DIAMETER_PX} px and the particles' box of {stack.box} px, "
            f"not {diameter_px:.0f} px. A size in ångströms is written as 180A."
        )
    finest, diameter = 2 * stack.pixel_size, diameter_px * stack.pixel_size
    if asked is not None and not finest <= asked <= diameter / 2:
        raise PicksortError(
            f"`start_resolution` must be from {finest:.1f} to {diameter / 2:.0f} Å, not {asked:g}."
        )
    return asked or diameter / _START_CYCLES


def _read_reference(
    reference: PathLike | np.ndarray, stack: Stack, diameter_px: float, group: Symmetry, notes: list[str]
) -> np.ndarray:
    """A cube, or a pair, that spans the particles' box. What was changed or assumed is added to ``notes``."""
    if isinstance(reference, np.ndarray) and reference.ndim == 4 and len(reference) == 2:
        return np.stack([_read_reference(each, stack, diameter_px, group, notes) for each in reference])
    if isinstance(reference, np.ndarray):
        name, voxels = "`reference`", reference.astype(np.float32)
        if voxels.ndim != 3 or len(set(voxels.shape)) > 1 or not np.isfinite(voxels).all():
            raise PicksortError(f"`reference` must be a cube of finite numbers. Its shape is {voxels.shape}.")
    else:
        name, file = f"The reference {reference}", open_map(reference)
        diameter, span = diameter_px * stack.pixel_size, max(file.voxels.shape) * (file.pixel_size or 0)
        if span and not 0.5 * diameter <= span <= 8 * diameter:
            raise PicksortError(
                f"{name} is {span:.0f} Å wide, which cannot suit a particle of {diameter:.0f} Å. "
                f"Check the pixel size in its header ({file.pixel_size:g} Å), and `diameter`."
            )
        voxels = read_into_box(file, stack.box, stack.pixel_size, notes)
    if voxels.min() == voxels.max():
        raise PicksortError(f"{name} is blank.")
    volume, share = torch.from_numpy(voxels / np.abs(voxels).max()), diameter_px / stack.box
    # Symmetry imposed about the wrong axes would give a wrong map, whose halves agree.
    inside = masked(volume, soft_sphere(len(volume), share, volume.device))
    radius = min(_AXES_CYCLES / share, len(volume) / 2)
    if asymmetry(inside, torch.tensor(group.matrices).float(), radius) > _MOST_ASYMMETRY:
        raise PicksortError(
            f"{name} does not have {group.name} symmetry about RELION's axes and the centre of its "
            f"box. {'Try the other of I1 and I2. Or turn' if group.order == 60 else 'Turn'} it to those axes "
            "(relion_align_symmetry does), or leave it out to have a model built."
        )
    return volume.numpy()


def _iterate(
    job: Refinement, model: np.ndarray | None, journal: Journal, progress: Progress
) -> tuple[State, int]:
    """The last state, in the model's hand, and how many iterations an interrupted run had done."""
    given = None if model is None else torch.as_tensor(model, device=job.viewer.device)
    state = journal.load("state") or _first_state(job, given, progress)
    resumed = len(state.history)
    journal.save("state", state)
    while state.search != DONE:
        state = job.advance(state, progress)
        journal.save("state", state)
    if given is not None and not state.independent:
        state = replace(state, poses=job.in_hand_of(given, state))
    return state, resumed


def _first_state(job: Refinement, given: torch.Tensor | None, progress: Progress) -> State:
    if given is None:
        given = independent_starts(job.viewer, job.symmetry, job.halves, job.seed, progress)
    return job.begin(given) if given.ndim == 3 else job.begin_apart(given)


def _history(state: State, width: float) -> pd.DataFrame:
    rows = [
        (number, line.search, line.particles, width / max(line.reached, 1), line.moved_deg)
        for number, line in enumerate(state.history, 1)
    ]
    columns = ["iteration", "search", "particles", "resolution", "change_deg"]
    return pd.DataFrame(rows, columns=columns).round(2)
