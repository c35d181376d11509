"""Average precision and the default threshold of the ``net`` picker, on the real sets.

Every run uses the default settings and the set's diameter. About 10 minutes on two cores.
"""

import pandas as pd

from benchmarks.common import report
from benchmarks.picking.sets import CRYO_SETS, PUBLISHED, SETS, PickingSet

DRAWS = [f"{count}{letter}" for letter in "abc" for count in (100, 20)]


def one_run(name, draw):
    curve = PickingSet(name).run("net", draw)
    row = {
        "set": name,
        "draw": draw,
        "examples": draw.rstrip("abc"),
        "ap": curve.average_precision,
        "f1": curve.at(0.5)["f1"],
        "f1_lost": curve.table()["f1"].max() - curve.at(0.5)["f1"],
        "count_error": (curve.scores >= 0.5).sum() / curve.truth_count - 1,
    }
    print(*(f"{value:.3f}" if isinstance(value, float) else value for value in row.values()), flush=True)
    return row


def with_mean(table):
    return table.assign(mean=table.mean(axis=1))


def main():
    jobs = [(name, draw) for draw in DRAWS for name in SETS] + [(name, "none") for name in CRYO_SETS]
    jobs += [(name, draw) for name in ("nuclei", "live_dead") for draw in DRAWS[1::2]]
    runs = pd.DataFrame([one_run(*job) for job in jobs])
    report("picking_runs", runs)
    particles = runs[runs["set"].isin(SETS)]
    for figure in ("ap", "f1_lost"):
        report(f"picking_{figure}", with_mean(particles.pivot_table(figure, "examples", "set")))
    ours = pd.concat({"picksort": particles.pivot_table("ap", "draw", "set").loc[["20a", "100a", "none"]]})
    report("picking_rivals", with_mean(pd.concat([ours, PUBLISHED]).swaplevel().sort_index()))
    fields = runs[~runs["set"].isin(SETS)].assign(count_error=lambda table: table["count_error"].abs())
    report("picking_fields", fields.groupby("set")[["ap", "f1", "count_error"]].mean())


if __name__ == "__main__":
    main()
