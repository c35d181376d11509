"""``ctf`` on the real spectra and on 4096 px micrographs, and ``extract`` beside ``relion_preprocess``.

python -m benchmarks.particles.micrographs [--images 24]
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import PICKSORT, measure, report, shared
from benchmarks.particles.relion import preprocess_command
from picksort.io.images import write_mrc
from picksort.io.tables import write_table
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(4096, 4096), shape="barrel", diameter=160, pixel_size=1.1, coverage=0.3, snr=0.02)


def mean_defocus(table):
    return (table["defocus_u"] + table["defocus_v"]) / 2


def spectra(folder):
    truth = pd.read_csv(shared("data/spectra/truth.csv"), index_col="image")
    optics = ["--pixel-size", 1.39955, "--voltage", 200, "--cs", 1.4]
    measure(*PICKSORT, "ctf", shared("data/spectra"), "--spectra", *optics, "--out", folder / "spectra.csv")
    found = pd.read_csv(folder / "spectra.csv").set_axis(truth.index)
    errors = {"defocus_error": mean_defocus(found) - mean_defocus(truth)}
    report("particles_spectra", pd.DataFrame(errors).join(found[["score", "fit_resolution", "status"]]))


def simulate(folder, count):
    """One micrograph under many names, and its picks. Gives its true defocus too."""
    micrograph, paths = (
        simulate_micrograph(SCENE),
        [folder / f"mics/{index:03}.mrc" for index in range(count)],
    )
    paths[0].parent.mkdir()
    write_mrc(micrograph.pixels, paths[0], SCENE.pixel_size)
    for path in paths[1:]:
        os.link(paths[0], path)
    x, y = np.round(micrograph.centres_xy.T)
    picks = pd.concat(pd.DataFrame({"image": str(path), "x": x, "y": y}) for path in paths)
    write_table(picks, folder / "picks.csv")
    return picks, micrograph.ctf.defocus


def fitting(folder, count, defocus):
    optics = ["--voltage", 300, "--cs", 2.7, "--out", "ctf.star", "--json"]
    few = measure(*PICKSORT, "ctf", *sorted((folder / "mics").glob("*.mrc"))[:6], *optics, cwd=folder)
    every = measure(*PICKSORT, "ctf", "mics", *optics, cwd=folder)
    row = {
        name: (getattr(every, name) - getattr(few, name)) / (count - 6)
        for name in ("seconds", "core_seconds")
    }
    error = mean_defocus(pd.DataFrame(json.loads(every.out)["fits"]))[0] - defocus
    report("particles_ctf", pd.DataFrame({"each further micrograph": row | {"defocus_error": error}}).T)


def extraction(folder, picks):
    rows = {}
    for name, size, flip in (("256 to 64", 64, False), ("256 to 64, flipped", 64, True), ("256", 256, False)):
        options = ["--box", 256, "--rescale", size, "--ctf", "ctf.star", *["--phase-flip"] * flip]
        ours = measure(*PICKSORT, "extract", "picks.csv", *options, "--out", "ours", cwd=folder)
        shutil.rmtree(folder / "ours")
        theirs = measure(*preprocess_command(folder, picks, 256, size, flip), cwd=folder)
        shutil.rmtree(folder / "relion")
        rows[name] = {
            "particles": len(picks),
            "seconds": ours.seconds,
            "relion_seconds": theirs.seconds,
            "ratio": theirs.seconds / ours.seconds,
            "core_seconds": ours.core_seconds,
            "relion_core_seconds": theirs.core_seconds,
        }
    report("particles_extract", pd.DataFrame(rows).T)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=24)
    count = max(8, parser.parse_args().images)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        spectra(folder)
        picks, defocus = simulate(folder, count)
        fitting(folder, count, defocus)
        extraction(folder, picks)


if __name__ == "__main__":
    main()
