"""``screen`` on real apoferritin with nothing but the optics, with and without micrographs of noise among them.

python -m benchmarks.screen [--cases real mixed noise] [--seeds 0] [--keep DIR]
"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd

import picksort
from benchmarks.common import PICKSORT, measure, report
from benchmarks.picking.sets import PickingSet
from picksort.io.images import write_mrc
from picksort.particles.particles import open_particles
from picksort.simulate.artefacts import with_random_phases

DATA, PIXEL_SIZE = PickingSet("apoferritin"), 1.5
OPTIONS = ["--voltage", 300, "--cs", 0.001, "--symmetry", "O"]
CASES = {"real": ["real"], "mixed": ["real", "noise"], "noise": ["noise"]}


def write_micrographs(folder):
    """Each micrograph as MRC, and a copy with random phases. Gives the labels of the first."""
    for kind in ("real", "noise"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for seed, path in enumerate(sorted(DATA.folder.glob("*/*.png"))):
        pixels = picksort.read_image(path).pixels[0].astype("f4")
        write_mrc(pixels, folder / "real" / f"{path.stem}.mrc", PIXEL_SIZE)
        write_mrc(with_random_phases(pixels, seed), folder / "noise" / f"noise_{seed}.mrc", PIXEL_SIZE)
    truth = pd.concat(picksort.read_picks(DATA.folder / f"truth_{part}.csv") for part in ("train", "test"))
    return truth.assign(image=[str(folder / "real" / f"{Path(name).stem}.mrc") for name in truth["image"]])


def screened(folder, truth, case, seed):
    out, inputs = folder / f"{case}_{seed}", [folder / kind for kind in CASES[case]]
    cost = measure(*PICKSORT, "screen", *inputs, *OPTIONS, "--seed", seed, "--out", out, "--json")
    figures = json.loads(cost.out)
    row = {name: figures[name] for name in ("used", "picks", "kept", "good_classes", "resolution")}
    if figures["kept"]:
        kept = open_particles(out).picks()
        is_real = kept["image"].isin(truth["image"])
        row["from_noise"] = int((~is_real).sum())
        if is_real.any():
            scores = picksort.evaluate(kept[is_real], truth, DATA.diameter).figures()
            row |= {name: scores[name] for name in ("precision", "recall", "f1")}
    return row | {"core_seconds": cost.core_seconds, "peak_gib": cost.peak_gib}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the results")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(asked.keep or scratch).resolve()
        truth = write_micrographs(folder)
        rows = {
            f"{case}, seed {seed}": screened(folder, truth, case, seed)
            for case in asked.cases
            for seed in asked.seeds
        }
    report("screen", pd.DataFrame(rows).T.astype(float))


if __name__ == "__main__":
    main()
