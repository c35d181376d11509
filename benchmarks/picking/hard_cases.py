"""The default picker on simulated specimens unlike the real sets, from 20 sloppy clicks and no diameter."""

import numpy as np
import pandas as pd

import picksort
from benchmarks.common import report
from picksort import Scene, simulate_micrograph

CASES = {
    "very noisy frame": Scene(size=(1500, 2000), diameter=100, pixel_size=2, snr=0.004),
    "10 px gold among larger beads": Scene(
        size=(700, 900),
        shape="sphere",
        diameter=10,
        defocus=None,
        snr=3,
        coverage=0.012,
        contaminants=0.8,
        contaminant_size=(1.5, 2.5),
    ),
    "faint and crowded": Scene(
        size=(600, 800), shape="octahedral", diameter=32, coverage=0.5, spacing=0.9, snr=0.07
    ),
    "negative stain with debris": Scene(shape="dimeric", stain=True, snr=0.3, contaminants=0.5),
}


def one_case(scene, diameter=None):
    micrographs = [simulate_micrograph(scene, seed) for seed in range(4)]
    tables = [
        pd.DataFrame(m.centres_xy, columns=["x", "y"]).assign(image=str(n)) for n, m in enumerate(micrographs)
    ]
    clicks = pd.concat(tables[:2]).sample(20, random_state=0)
    clicks[["x", "y"]] += np.random.default_rng(0).normal(0, 0.05 * scene.diameter, (20, 2))
    picks = picksort.pick([m.pixels for m in micrographs], clicks, diameter=diameter, keep_all=True)
    unseen = picks[picks["image"].isin(["2", "3"])]
    figures = picksort.evaluate(unseen, pd.concat(tables[2:]), scene.diameter, threshold=0.5).figures()
    scores = {name: figures[name] for name in ("average_precision", "f1", "best_f1")}
    return {"diameter": scene.diameter, "estimated": picks.attrs["diameter"], **scores}


if __name__ == "__main__":
    report("picking_hard_cases", pd.DataFrame({name: one_case(scene) for name, scene in CASES.items()}).T)
