"""A map from particles whose poses are known."""

import numpy as np

from picksort.core.progress import Progress, silent
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.volumes import HALF, read_angles
from picksort.particles.particles import open_particles
from picksort.volumes.halves import halves_of
from picksort.volumes.memory import check_memory
from picksort.volumes.methods.poses import Poses, from_euler
from picksort.volumes.methods.reconstruction import reconstruct_halves
from picksort.volumes.methods.symmetry import Symmetry
from picksort.volumes.results import MapResult, map_files, write_map


def reconstruct(
    particles: PathLike,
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
    """Build a map and its half maps from the angles and shifts in a STAR file.

    Parameters
    ----------
    particles
        A RELION STAR file, or a folder that holds ``particles.star``. Its ``rlnRandomSubset`` gives the halves;
        without one they are drawn at random.
    out
        The folder for ``map.mrc``, ``half1.mrc``, ``half2.mrc``, ``filtered.mrc``, ``fsc.csv`` and the pictures.
    symmetry
        Cn, Dn, T, O, I or I1, with RELION's axes.
    """
    group, source, chosen = Symmetry.named(symmetry), open_particles(particles), choose_device(device)
    poses = Poses(from_euler(read_angles(source)), np.zeros((len(source.rows), 2)))
    (halves, given), files = halves_of(source, seed, 1), map_files(out, pictures)
    stack = source.stack(use_ctf, pixel_size)
    check_memory(stack.box, chosen)
    with Outputs(overwrite) as outputs:
        outputs.check(*files.values())
        whole, both = (
            each.cpu().numpy() for each in reconstruct_halves(stack, poses, halves, group, chosen, progress)
        )
        result = MapResult(whole, both, stack.pixel_size, group, poses, stack.ctfs is not None, files)
        result.add_general_notes()
        if not given:
            result.notes.append(
                f"The file has no {HALF}, so the halves were drawn at random. "
                "If the poses were refined together, the FSC is too hopeful."
            )
        if files:
            write_map(result, outputs)
    return result
