"""Reconstruction and refinement of the beta-galactosidase particles, and a large simulated refinement.

Run ``python -m benchmarks.volumes.maps [reconstruct] [refine] [seeds[=COUNT]] [scale[=COUNT]]``.
The first needs ``relion_reconstruct``.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
import torch

from benchmarks.common import PICKSORT, measure, report, shared
from benchmarks.volumes.stacks import write_simulated
from picksort.io.images import write_mrc
from picksort.io.particles import read_particles
from picksort.io.volumes import read_angles
from picksort.simulate.particles import Specimen
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.fsc import fsc
from picksort.volumes.methods.fsc import shell_correlation
from picksort.volumes.methods.poses import from_euler
from picksort.volumes.methods.symmetry import Symmetry
from picksort.volumes.reconstruct import reconstruct

SHELLS = {"fsc_10.3A": 22, "fsc_8.7A": 26, "fsc_7.6A": 30}
RIGHT_STRUCTURE_A = 10
"""A map is right if its FSC with the reference map stays above 0.5 to this resolution."""


def bgal(name):
    return shared("data/particles/bgal") / name


def half_fsc(folder):
    curve = shell_correlation(*(torch.tensor(mrcfile.read(folder / f"half{half}.mrc")) for half in (1, 2)))
    return {name: curve[shell] for name, shell in SHELLS.items()}


def costs(cost):
    return {"core_s": cost.core_seconds, "wall_s": cost.seconds, "peak_gib": cost.peak_gib}


def pose_errors(folder, truth, symmetry):
    return Symmetry.named(symmetry).angles_between(from_euler(read_angles(read_particles(folder))), truth)


def against_relion(work):
    """Both programs read the same float32 copy, since RELION 3.1 cannot read float16. Times are the best of 3."""
    (work / "stacks").mkdir()
    for stack in bgal("stacks").iterdir():
        write_mrc(mrcfile.read(stack), work / "stacks" / stack.name, 3.54)
    star = shutil.copyfile(bgal("reference_poses.star"), work / "poses.star")

    def least(*command):
        return min(measure(*command, cwd=work).core_seconds for _ in range(3))

    relion = ("relion_reconstruct", "--i", star, "--sym", "D2", "--ctf", "--o")
    halves = sum(least(*relion, f"half{half}.mrc", "--subset", half) for half in (1, 2))
    ours = (*PICKSORT, "reconstruct", star, "--symmetry", "D2", "--out", "ours")
    times = {
        "RELION, half maps": halves,
        "RELION, half maps and map": halves + least(*relion, "map.mrc"),
        "picksort, whole command": least(*ours),
        "picksort, --no-pictures": least(*ours, "--no-pictures"),
    }
    began = time.process_time()
    result = reconstruct(star, work / "ours", symmetry="D2", pictures=False)
    times["picksort, from Python"] = time.process_time() - began
    report("volumes_reconstruct_time", pd.Series(times, name="core_s").to_frame())
    agreement = np.corrcoef(result.map.ravel(), mrcfile.read(work / "map.mrc").ravel())[0, 1]
    rows = {"RELION": half_fsc(work), "picksort": half_fsc(work / "ours") | {"correlation": agreement}}
    report("volumes_reconstruct", pd.DataFrame(rows).T)


def refine_bgal(folder, *options):
    cost = measure(
        *PICKSORT, "refine", bgal("kept.star"), "--symmetry", "D2", "--out", folder, "--json", *options
    )
    figures = json.loads(cost.out)
    return {
        "iterations": len(figures["iterations"]),
        "resolution": figures["resolution"],
        **half_fsc(folder),
        **costs(cost),
    }


def from_reference(work):
    row = refine_bgal(work, "--reference", bgal("start_map.mrc"))
    errors = pose_errors(work, from_euler(read_angles(read_particles(bgal("reference_poses.star")))), "D2")
    report(
        "volumes_refine",
        pd.DataFrame([row | {"within_10": (errors < 10).mean(), "median_deg": np.median(errors)}]),
    )


def from_nothing(work, count=5):
    rows = []
    for seed in range(count):
        row = refine_bgal(work / str(seed), "--seed", seed)
        found = fsc(bgal("reference_map.mrc"), work / str(seed) / "map.mrc", align=True)
        against = found.resolution_at_half
        rows.append(
            row
            | {
                "against_reference": against,
                "right": against <= RIGHT_STRUCTURE_A,
                "mirrored": found.placement.mirrored,
            }
        )
        report("volumes_seeds", pd.DataFrame(rows).rename_axis("seed"))


def at_scale(work, count=20_000):
    specimen = Specimen(
        make_specimen("C1", sigma=0.01), box=128, diameter=90, pixel_size=2.0, snr=0.05, shift=3
    )
    truth = write_simulated(work, specimen, count).matrices
    write_mrc(
        true_map(specimen.shape, specimen.diameter, specimen.box), work / "true.mrc", specimen.pixel_size
    )
    options = ("--reference", work / "true.mrc", "--diameter", 100, "--out", work / "out", "--json")
    cost = measure(*PICKSORT, "refine", work, *options)
    figures, errors = json.loads(cost.out), pose_errors(work / "out", truth, "C1")
    report("volumes_scale_iterations", pd.DataFrame(figures["iterations"]))
    row = {"particles": count, "resolution": figures["resolution"], "within_10": (errors < 10).mean()}
    report("volumes_scale", pd.DataFrame([row | {"median_deg": np.median(errors), **costs(cost)}]))


if __name__ == "__main__":
    parts = {
        "reconstruct": against_relion,
        "refine": from_reference,
        "seeds": from_nothing,
        "scale": at_scale,
    }
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            name, *count = part.split("=")
            parts[name](Path(folder), *map(int, count))
