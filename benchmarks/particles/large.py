"""Time and memory of ``classes`` on a large simulated set, a fifth of it junk.

python -m benchmarks.particles.large [--particles 100000] [--classes 100]
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import PICKSORT, measure, report
from benchmarks.particles.classes import rows_of
from picksort.io.images import write_mrc
from picksort.io.optics import CTF_LABELS, MICROSCOPE, into_groups
from picksort.io.star import write_star
from picksort.simulate.particles import Specimen, simulate_particles

SPECIMEN = Specimen(shape="barrel", box=64, snr=0.1, junk=0.2)
PER_STACK = 500


def simulate(folder, count):
    """Write stacks and ``particles.star``; give each particle's kind and centre."""
    tables, answers = [], []
    for number, start in enumerate(range(0, count, PER_STACK)):
        stack = simulate_particles(SPECIMEN, min(PER_STACK, count - start), seed=number)
        write_mrc(stack.images, folder / f"{number}.mrcs", SPECIMEN.pixel_size)
        names = [f"{index + 1}@{number}.mrcs" for index in range(len(stack.images))]
        tables.append(pd.DataFrame(stack.ctfs, columns=CTF_LABELS.values()).assign(rlnImageName=names))
        answers.append(pd.DataFrame(stack.offsets_yx, names, ["y", "x"]).assign(kind=stack.kinds))
    optics, rows = into_groups(
        pd.concat(tables, ignore_index=True), (CTF_LABELS[name] for name in MICROSCOPE)
    )
    write_star({"optics": optics, "particles": rows}, folder / "particles.star")
    return pd.concat(answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=int, default=100_000)
    parser.add_argument("--classes", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child's peak memory counts its parent's, so the simulation has a process of its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            truth = pool.submit(simulate, folder, options.particles).result()
        cost = measure(*PICKSORT, "classes", folder, "--count", options.classes, "--out", folder / "classes")
        measure(*PICKSORT, "keep", folder / "classes", "--auto", "--out", folder / "kept.star")
        kept = rows_of(folder / "kept.star").set_index("rlnImageName").join(truth)
    real = kept[kept["kind"] == "particle"]
    misses = real[["rlnOriginYAngst", "rlnOriginXAngst"]].to_numpy() / SPECIMEN.pixel_size + real[["y", "x"]]
    row = {name: getattr(cost, name) for name in ("seconds", "core_seconds", "peak_gib")}
    row |= {"precision": len(real) / len(kept), "recall": len(real) / (truth["kind"] == "particle").sum()}
    row["shift_error_px"] = np.median(np.hypot(misses["y"], misses["x"]))
    report(
        "particles_large", pd.DataFrame({f"{options.particles} particles, {options.classes} classes": row}).T
    )


if __name__ == "__main__":
    main()
