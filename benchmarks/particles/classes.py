"""20 classes of the real particles: their purity, the automatic choice, and the cost beside RELION's.

python -m benchmarks.particles.classes [--seeds 5] [--method msa] [--relion]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import starfile

from benchmarks.common import PICKSORT, measure, report, shared


def rows_of(path):
    return starfile.read(path)["particles"]


def angle_within_classes(data, rows):
    """The median angle in degrees between the reference views of two particles of one class."""
    poses = rows_of(data / "reference_poses.star").set_index("rlnImageName")
    rot, tilt = np.radians(poses[["rlnAngleRot", "rlnAngleTilt"]].to_numpy().T)
    views = abs(np.c_[np.sin(tilt) * np.cos(rot), np.sin(tilt) * np.sin(rot), np.cos(tilt)])
    labels = rows.set_index("rlnImageName")["rlnClassNumber"][poses.index].to_numpy()
    return float(np.degrees(np.arccos(np.median((views @ views.T)[np.triu(labels[:, None] == labels, 1)]))))


def f1_of_kept(data, names):
    ours, theirs = set(names), set(rows_of(data / "kept.star")["rlnImageName"])
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def ours(data, folder, method, seed):
    options = ["--count", 20, "--diameter", 56, "--method", method, "--seed", seed]
    cost = measure(*PICKSORT, "classes", data / "particles.star", *options, "--out", folder)
    measure(*PICKSORT, "keep", folder, "--auto", "--out", folder / "kept.star")
    rows = rows_of(folder / "particles.star")
    good = pd.read_csv(folder / "classes.csv").query("auto == 1")["class"]
    return {
        "angle": angle_within_classes(data, rows),
        "f1": f1_of_kept(data, rows_of(folder / "kept.star")["rlnImageName"]),
        "f1_whole_classes": f1_of_kept(data, rows["rlnImageName"][rows["rlnClassNumber"].isin(good)]),
        "core_seconds": cost.core_seconds,
        "seconds": cost.seconds,
    }


def relion_scores(data, folder):
    """RELION is given the choice of classes that scores best against the reference."""
    rows = rows_of(data / "particles.star").assign(
        rlnClassNumber=pd.read_csv(folder / "assignments.csv")["class"]
    )
    true = rows["rlnImageName"].isin(rows_of(data / "kept.star")["rlnImageName"])
    purity = true.groupby(rows["rlnClassNumber"]).transform("mean")
    best = max(f1_of_kept(data, rows["rlnImageName"][purity >= least]) for least in purity.unique())
    return {"angle": angle_within_classes(data, rows), "f1_whole_classes": best}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--method", default="likelihood")
    parser.add_argument("--relion", action="store_true", help="run RELION too: half an hour of one core")
    options, data = parser.parse_args(), shared("data/particles/bgal")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = {f"seed {seed}": ours(data, folder, options.method, seed) for seed in range(options.seeds)}
        rows["mean"] = pd.DataFrame(rows).mean(axis=1).to_dict()
        if options.relion:
            arguments = (data / "particles.star", 20, folder / "relion", "--diameter", 56, "--threads", 1)
            cost = measure("bash", shared("peers/peer"), "relion_class2d", *arguments)
            rows["RELION"] = relion_scores(data, folder / "relion") | {"core_seconds": cost.core_seconds}
    report(f"particles_classes_{options.method}", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
