"""Simulated particles as files that picksort and RELION both read. The tests use this too."""

import numpy as np
import pandas as pd

from picksort.io.images import write_mrc
from picksort.io.optics import CTF_LABELS, MICROSCOPE, into_groups
from picksort.io.star import write_star
from picksort.io.volumes import ANGLES, HALF
from picksort.simulate.particles import simulate_particles
from picksort.volumes.methods.poses import Poses, to_euler

_IN_A_STACK = 1000


def write_simulated(folder, specimen, count):
    """Write stacks, ``particles.star`` with no poses and ``posed.star`` with the true ones, which it also gives."""
    tables, matrices, offsets = [], [], []
    for number, start in enumerate(range(0, count, _IN_A_STACK)):
        stack = simulate_particles(specimen, min(_IN_A_STACK, count - start), number)
        write_mrc(stack.images, folder / f"{number}.mrcs", specimen.pixel_size)
        names = [f"{index + 1}@{number}.mrcs" for index in range(len(stack.images))]
        tables.append(pd.DataFrame(stack.ctfs, columns=list(CTF_LABELS.values())).assign(rlnImageName=names))
        matrices.append(stack.rotations), offsets.append(stack.offsets_yx)
    truth = Poses(np.concatenate(matrices), np.concatenate(offsets))
    optics, rows = into_groups(
        pd.concat(tables, ignore_index=True), [CTF_LABELS[name] for name in MICROSCOPE]
    )
    optics = optics.assign(
        rlnImagePixelSize=specimen.pixel_size, rlnImageSize=specimen.box, rlnImageDimensionality=2
    )
    write_star({"optics": optics, "particles": rows}, folder / "particles.star")
    rows[list(ANGLES)] = to_euler(truth.matrices)
    rows[["rlnOriginYAngst", "rlnOriginXAngst"]] = -truth.offsets_yx * specimen.pixel_size
    write_star(
        {"optics": optics, "particles": rows.assign(**{HALF: 1 + rows.index % 2})}, folder / "posed.star"
    )
    return truth
