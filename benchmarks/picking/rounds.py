"""What ``--rounds 2`` does to average precision."""

import pandas as pd

from benchmarks.common import report
from benchmarks.picking.sets import SETS, PickingSet


def one_run(name, draw):
    data = PickingSet(name)
    curves = {1: data.run("net", draw), 2: data.run("net", draw, rounds=2)}
    print(
        name,
        draw,
        *(f"{curve.average_precision:.3f} F1 {curve.at(0.5)['f1']:.3f}" for curve in curves.values()),
        flush=True,
    )
    return [{"set": name, "draw": draw, "rounds": n, "ap": c.average_precision} for n, c in curves.items()]


if __name__ == "__main__":
    runs = pd.DataFrame([row for draw in ("20a", "none") for name in SETS for row in one_run(name, draw)])
    table = runs.pivot_table("ap", ["draw", "rounds"], "set")
    report("picking_rounds", table.assign(mean=table.mean(axis=1)))
