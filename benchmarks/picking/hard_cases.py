"""The default picker on simulated specimens, with no diameter: from 20 sloppy clicks, and from none.

Give a number to draw other images: ``python -m benchmarks.picking.hard_cases 7``.
"""

import sys

import numpy as np
import pandas as pd

import picksort
from benchmarks.common import report
from benchmarks.picking.specimens import SPECIMENS
from picksort import simulate_micrograph


def one_case(scene, clicked, seed):
    micrographs = [simulate_micrograph(scene, 4 * seed + number) for number in range(4)]
    tables = [
        pd.DataFrame(m.centres_xy, columns=["x", "y"]).assign(image=str(n)) for n, m in enumerate(micrographs)
    ]
    clicks = pd.concat(tables[:2]).sample(20, random_state=seed)
    clicks[["x", "y"]] += np.random.default_rng(seed).normal(0, 0.05 * scene.diameter, (20, 2))
    picks = picksort.pick([m.pixels for m in micrographs], clicks if clicked else None, keep_all=True)
    unseen = picks[picks["image"].isin(["2", "3"])]
    figures = picksort.evaluate(unseen, pd.concat(tables[2:]), scene.diameter, threshold=0.5).figures()
    scores = {name: figures[name] for name in ("average_precision", "f1", "best_f1")}
    return {"diameter": scene.diameter, "estimated": picks.model.diameter, **scores}


if __name__ == "__main__":
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    for title, clicked in (("picking_hard_cases", True), ("picking_hard_cases_no_clicks", False)):
        rows = {name: one_case(scene, clicked, seed) for name, scene in SPECIMENS.items()}
        report(title, pd.DataFrame(rows).T)
