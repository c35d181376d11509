"""Balanced accuracy by the number of labels: ``python -m benchmarks.sorting.accuracy [--features SET,...]``."""

import argparse

import pandas as pd

from benchmarks.common import report
from benchmarks.sorting.sets import NAMES, LabelledSet, balanced, calibration_error


def budgets(data, runs):
    for seed in range(runs):
        run, step = data.reseeded(seed), data.class_count
        asked = run.ask(10, seed)
        for budget, labelled in {"5": asked[: 5 * step], "10": asked, "pool": range(data.pool_size)}.items():
            results = run.test(labelled)
            yield {"labels": budget, "balanced": balanced(results), "calibration": calibration_error(results)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    rows = {
        name: pd.DataFrame(budgets(LabelledSet.open(name, features=arguments.features), arguments.runs))
        for name in NAMES
    }
    table = pd.concat(rows, names=["set"]).groupby(["set", "labels"], sort=False).mean().unstack(sort=False)
    table.loc["mean"] = table.mean()
    report("sorting_accuracy", table, 1)


if __name__ == "__main__":
    main()
