"""A map from particles whose poses are known."""

import numpy as np
import torch

from picksort.core.errors import PicksortError
from picksort.core.memory import free_memory
from picksort.core.notes import job_notes
from picksort.core.progress import Progress, silent
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.particles import CLASS
from picksort.io.volumes import HALF, read_angles, read_halves
from picksort.particles.particles import Particles, ParticleSource, open_particles
from picksort.volumes.halves import half_sets
from picksort.volumes.maps import MapResult, map_files
from picksort.volumes.methods.poses import Poses, from_euler
from picksort.volumes.methods.reconstruction import reconstruct_halves
from picksort.volumes.methods.symmetry import Symmetry

_BYTES_A_VOXEL = 330
"""The peak memory of a reconstruction, for each voxel of its box."""


def reconstruct(
    particles: ParticleSource,
    out: PathLike | None = None,
    *,
    symmetry: str = "C1",
    use_ctf: bool = True,
    pixel_size: float | None = None,
    pictures: bool = True,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> MapResult:
    """Build a map and its half maps from particles' angles and shifts.

    Parameters
    ----------
    particles : path, Particles or result
        A RELION STAR file, a folder that holds ``particles.star``, or what ``refine`` returned. Its
        ``rlnRandomSubset`` gives the halves; without one they are drawn at random. Repeats of a particle are
        always put in one half.
    out : path, optional
        The folder for the map, its halves, its mask, its filtered and sharpened copies, the FSC and the pictures.
    symmetry : str
        Cn, Dn, T, O, I or I1, with RELION's axes.
    pixel_size : float, optional
        Of the particles, in Å, in place of their own.

    Returns
    -------
    MapResult

    Examples
    --------
    >>> import picksort
    >>> from picksort.simulate.volumes import posed_particles
    >>> result = picksort.reconstruct(posed_particles("O", count=40), symmetry="O")
    >>> result.map.shape, result.resolution
    ((24, 24, 24), 12.0)
    """
    group, source, chosen = Symmetry.named(symmetry), open_particles(particles), choose_device(device)
    poses = Poses(from_euler(read_angles(source)), np.zeros((len(source), 2)))
    stack = source.stack(use_ctf, pixel_size)
    check_memory(stack.box, chosen)
    with Outputs(overwrite) as outputs:
        outputs.check(*map_files(out, pictures))
        halves, repeats = half_sets(source, stack, seed, least=1)
        whole, both = reconstruct_halves(stack, poses, halves, group, chosen, progress)
        result = MapResult(whole, both, stack.pixel_size, group, poses, stack.ctfs is not None)
        result.notes.extend(job_notes(result.doubts(), source.notes, repeats, _doubts_on_poses(source)))
        if out is not None:
            result.write(out, outputs, pictures)
    return result


def check_memory(box: int, device: torch.device) -> None:
    """Refuse a box whose maps would not fit, and name the largest that would."""
    on_gpu = device.type == "cuda"
    free = (
        torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) if on_gpu else free_memory()
    )
    if (needed := _BYTES_A_VOXEL * box**3) > free:
        raise PicksortError(
            f"A box of {box} px needs about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} is free. "
            f"Extract the particles with `rescale={int((free / _BYTES_A_VOXEL) ** (1 / 3)) // 2 * 2}` or less."
        )


def _doubts_on_poses(particles: Particles) -> list[str]:
    notes = []
    if read_halves(particles) is None:
        notes.append(
            f"The particles have no {HALF}, so the halves were drawn at random. "
            "If the poses were refined together, the FSC is too hopeful."
        )
    if CLASS in particles.rows and (count := particles.rows[CLASS].nunique()) > 1:
        notes.append(f"The particles are of {count} classes ({CLASS}), and all are in this one map.")
    return notes
