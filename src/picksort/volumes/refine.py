"""Poses and a map from particles, with or without a reference."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.particle_labels import shifts_yx
from picksort.io.volumes import open_map, with_poses
from picksort.particles.methods.stack import Stack
from picksort.particles.particles import open_particles
from picksort.volumes.halves import halves_of
from picksort.volumes.memory import check_memory
from picksort.volumes.methods.filters import masked, rescaled, soft_sphere
from picksort.volumes.methods.poses import Poses, to_euler
from picksort.volumes.methods.projection import asymmetry
from picksort.volumes.methods.reconstruction import reconstruct_halves
from picksort.volumes.methods.refinement import DONE, Iteration, Refinement, State, is_informative
from picksort.volumes.methods.search import Viewer
from picksort.volumes.methods.starting import starting_model
from picksort.volumes.methods.symmetry import Symmetry
from picksort.volumes.results import MapResult, map_files, write_map

LEAST_IN_HALF = 10
NO_HAND = "The hand is undetermined: with no reference, the map is as likely to be the mirror image."
_START_CYCLES = 5
"""The default starting filter passes this many cycles across the diameter."""
_LEAST_DIAMETER_PX = 12
_AXES_CYCLES, _MOST_ASYMMETRY = 8, 0.25


@dataclass(frozen=True)
class RefineSettings:
    """What a refinement is asked for, in the terms of its stack."""

    symmetry: Symmetry
    diameter_px: float
    start_shell: float
    seed: int
    device: torch.device

    @classmethod
    def of(
        cls,
        stack: Stack,
        symmetry: Symmetry,
        diameter_px: float,
        start: float | None,
        seed: int,
        device: torch.device,
    ) -> "RefineSettings":
        """Check the settings against a stack. ``start`` is the starting filter in Å."""
        if not _LEAST_DIAMETER_PX <= diameter_px <= stack.box:
            raise PicksortError(
                f"The diameter must be between {_LEAST_DIAMETER_PX} px and the particles' box of {stack.box} px, "
                f"not {diameter_px:.0f} px. A size in ångströms is written as 180A."
            )
        finest, coarsest = 2 * stack.pixel_size, diameter_px * stack.pixel_size / 2
        if start is not None and not finest <= start <= coarsest:
            raise PicksortError(
                f"The starting resolution must be from {finest:.1f} to {coarsest:.0f} Å, not {start:g}."
            )
        check_memory(stack.box, device)
        period_px = diameter_px / _START_CYCLES if start is None else start / stack.pixel_size
        return cls(symmetry, diameter_px, stack.box / period_px, seed, device)


@dataclass(frozen=True, kw_only=True)
class RefineResult(MapResult):
    """A refined map, and how it was reached."""

    scores: np.ndarray
    """``(n,)``: each particle's log odds against pure noise."""
    start_resolution: float
    """The starting filter, in Å. Only finer detail is independent in the two halves."""
    iterations: pd.DataFrame = field(repr=False)
    """``iteration``, ``search``, ``particles``, ``resolution`` in Å and the median ``change_deg`` of pose."""
    resumed: int = 0
    """How many of those an interrupted run had done."""

    @property
    def informative(self) -> bool:
        """Whether the halves agree clearly beyond the starting filter."""
        return is_informative(self.curve, self.width / self.start_resolution, self.symmetry, len(self.poses))

    def resolution_at(self, threshold: float) -> float | None:
        """In Å. Halves that have found nothing agree a little past the starting filter, which does not count."""
        found = super().resolution_at(threshold)
        return found if self.informative or found is None else max(found, round(self.start_resolution, 2))

    def figures(self) -> dict[str, object]:
        """The figures, for JSON."""
        own = {"start_resolution": round(self.start_resolution, 2), "informative": self.informative}
        return (
            own
            | super().figures()
            | {"resumed": self.resumed, "iterations": self.iterations.to_dict("records")}
        )


def refine(
    particles: PathLike,
    out: PathLike | None = None,
    *,
    reference: PathLike | None = None,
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
    particles
        A RELION STAR file, or a folder that holds ``particles.star``. Its shifts and halves are kept; its angles
        are not used.
    out
        The folder for ``particles.star`` and for all that ``reconstruct`` writes.
    reference
        A map of any box and pixel size, with its symmetry axes where RELION has them. Without one, a starting
        model is built from the particles, and the hand is undetermined.
    symmetry
        Cn, Dn, T, O, I or I1.
    diameter
        Of the particle, in the stack's pixels or as ``"180A"``. By default 0.85 of the box.
    start_resolution
        The filter on the reference, in Å. By default a fifth of the diameter.
    """
    group, source = Symmetry.named(symmetry), open_particles(particles)
    files = map_files(out, more=("particles.star",))
    if not overwrite:
        check_not_inputs(list(files.values()), source.path, reference)
    halves = halves_of(source, seed, LEAST_IN_HALF)[0]
    stack = source.stack(use_ctf, pixel_size)
    diameter_px = source.mask_px(stack, diameter)
    settings = RefineSettings.of(stack, group, diameter_px, start_resolution, seed, choose_device(device))
    model = None if reference is None else read_reference(reference, stack, settings)
    job = group.name, diameter_px, settings.start_shell, seed, str(settings.device), use_ctf, stack.pixel_size
    journal = Journal(
        ("refine", source.identity, job, None if model is None else model.cpu().numpy()),
        (State, Poses, Iteration),
    )
    with journal, Outputs(overwrite) as outputs:
        outputs.check(*files.values())
        result = refine_stack(stack, halves, model, settings, progress, journal)
        if files:
            result.files.update(files)
            origins = (shifts_yx(source, stack.pixel_size) - result.poses.offsets_yx) * stack.pixel_size
            posed = with_poses(source, to_euler(result.poses.matrices), origins, halves, result.scores)
            posed.with_sizes(stack.box, stack.pixel_size).write(files["particles.star"], outputs)
            write_map(result, outputs)
    return result


def read_reference(path: PathLike, stack: Stack, settings: RefineSettings) -> torch.Tensor:
    """A map file in the particles' box and pixel size. One with no pixel size is taken to have theirs."""
    file = open_map(path)
    if file.pixel_size is None and file.voxels.shape != (stack.box,) * 3:
        raise PicksortError(
            f"The reference {path} records no pixel size, and its box is not the particles' {stack.box} px, so it "
            "cannot be rescaled. Set the pixel size in its header."
        )
    step = file.pixel_size or stack.pixel_size
    span, diameter = max(file.voxels.shape) * step, settings.diameter_px * stack.pixel_size
    if not 0.5 * diameter <= span <= 8 * diameter:
        raise PicksortError(
            f"The reference {path} is {span:.0f} Å wide, which cannot suit a particle of {diameter:.0f} Å. "
            f"Check the pixel size in its header ({step:g} Å), and --diameter."
        )
    voxels = file.read()
    if voxels.min() == voxels.max():
        raise PicksortError(f"The map {path} is blank.")
    volume = rescaled(torch.from_numpy(voxels / np.abs(voxels).max()), stack.box, stack.pixel_size / step)
    _check_axes(volume, path, settings)
    return volume.to(settings.device)


def _check_axes(volume: torch.Tensor, path: PathLike, settings: RefineSettings) -> None:
    """Symmetry imposed about the wrong axes would give a wrong map, whose halves agree."""
    group, box = settings.symmetry, len(volume)
    inside = masked(volume, soft_sphere(box, settings.diameter_px / box, volume.device))
    radius = min(_AXES_CYCLES * box / settings.diameter_px, box / 2)
    if asymmetry(inside, torch.tensor(group.matrices).float(), radius) > _MOST_ASYMMETRY:
        raise PicksortError(
            f"The reference {path} does not have {group.name} symmetry about RELION's axes and the centre of its "
            f"box. {'Try the other of I1 and I2. Or turn' if group.order == 60 else 'Turn'} it to those axes "
            "(relion_align_symmetry does), or leave it out to have a model built."
        )


def refine_stack(
    stack: Stack,
    halves: np.ndarray,
    reference: torch.Tensor | None,
    settings: RefineSettings,
    progress: Progress = silent,
    journal: Journal | None = None,
) -> RefineResult:
    """``refine`` for particles that are open already, and a reference that spans their box. Writes no result."""
    viewer, group = Viewer(stack, settings.diameter_px, settings.device), settings.symmetry
    job = Refinement(viewer, group, halves, settings.start_shell, settings.seed)
    state = journal.load("state") if journal else None
    resumed = len(state.history) if state else 0
    state = state or job.begin(
        starting_model(viewer, group, settings.seed, progress) if reference is None else reference
    )
    while True:
        if journal:
            journal.save("state", state)
        if state.search == DONE:
            break
        state = job.advance(state, progress)
    poses = state.poses if reference is None else job.in_hand_of(reference, state)
    whole, both = (
        each.cpu().numpy()
        for each in reconstruct_halves(stack, poses, halves, group, settings.device, progress)
    )
    width = stack.box * stack.pixel_size
    extra = {
        "start_resolution": width / settings.start_shell,
        "iterations": _history(state, width),
        "resumed": resumed,
    }
    result = RefineResult(
        whole, both, stack.pixel_size, group, poses, stack.ctfs is not None, scores=state.scores, **extra
    )
    if not result.informative:
        result.notes.append(
            f"That is no better than the starting filter of {result.start_resolution:.0f} Å, so the map shows only "
            "what it started from. Check the particles, their diameter and the symmetry."
        )
    result.add_general_notes()
    result.notes.extend([NO_HAND] if reference is None else [])
    return result


def _history(state: State, width: float) -> pd.DataFrame:
    rows = [
        (
            number,
            line.search,
            line.particles,
            round(width / max(line.reached, 1), 2),
            round(line.moved_deg, 2),
        )
        for number, line in enumerate(state.history, 1)
    ]
    return pd.DataFrame(rows, columns=["iteration", "search", "particles", "resolution", "change_deg"])
