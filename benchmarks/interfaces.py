"""Every command and its Python call, start-up included, on a tiny input and on a larger one.

The inputs are simulated, and no setting was tuned on them. The commands form a chain, each using the last ones'
outputs. A call is timed on its second run in this process, as in a notebook. Give ``tiny`` to skip the larger one.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import picksort
from benchmarks.common import PICKSORT, measure, report
from picksort.formats.outputs import Outputs
from picksort.workflows.demo import write_micrographs
from picksort.workflows.sorting import demo_sorting

SIZES = {
    "tiny": (2, picksort.Scene(size=(600, 800), shape="octahedral", diameter=26, coverage=0.15)),
    "large": (
        12,
        picksort.Scene(size=(2046, 2880), shape="octahedral", diameter=78, pixel_size=2, coverage=0.2),
    ),
}


def steps(d):
    """Each command's arguments, and the same as a call. ``d`` is the diameter."""
    p, optics = picksort, {"voltage_kv": 300, "cs_mm": 2.7}
    cells = ("cells", "labels.csv")
    return {
        f"pick in --examples clicks.csv --diameter {d} --save-model m --out p.csv": None,
        "pick in --model m --out p.csv": lambda: p.pick("in", model="m", out="p.csv"),
        f"evaluate p.csv truth.csv --diameter {d}": lambda: p.evaluate("p.csv", "truth.csv", d),
        "convert p.csv p.star": lambda: p.convert("p.csv", "p.star"),
        "ctf in --voltage 300 --cs 2.7 --out ctf.csv": lambda: p.ctf("in", "ctf.csv", **optics),
        f"extract p.csv --box {1.6 * d:.0f} --rescale 40 --out cut": lambda: p.extract(
            "p.csv", 1.6 * d, "cut", rescale=40
        ),
        "classes cut/particles.star --count 10 --out c2d": lambda: p.classes("cut/particles.star", 10, "c2d"),
        "keep c2d --auto --out kept.star": lambda: p.keep("c2d", None, "kept.star"),
        "refine kept.star --symmetry O --out r3d": None,
        "reconstruct r3d/particles.star --out map": lambda: p.reconstruct("r3d/particles.star", "map"),
        "fsc map/half1.mrc map/half2.mrc": lambda: p.fsc("map/half1.mrc", "map/half2.mrc"),
        "sort cells --labels labels.csv --features classic --out s.csv": lambda: p.sort(
            *cells, features="classic", out="s.csv"
        ),
    }


def time_all(name):
    count, scene = SIZES[name]
    with Outputs() as outputs:
        truth = write_micrographs(Path("in"), scene, count, 0, outputs)
    truth.to_csv("truth.csv", index=False)
    truth.head(20).to_csv("clicks.csv", index=False)
    if name == "tiny":
        demo_sorting(".")
    rows = {}
    for command, call in steps(scene.diameter).items():
        words = command.split()
        if words[0] == "sort" and name != "tiny":
            continue
        label = "pick --examples" if "--examples" in words else words[0]
        rows[label] = {"command": measure(*PICKSORT, *words).seconds}
        for _ in range(2 if call else 0):
            began = time.perf_counter()
            call()
            rows[label]["call"] = time.perf_counter() - began
    return pd.DataFrame(rows).T


def main():
    tables = {}
    for name in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["PICKSORT_CACHE"] = str(Path(folder, "cache"))
            tables[name] = time_all(name)
    report("interfaces", pd.concat(tables, axis=1), 2)


if __name__ == "__main__":
    main()
