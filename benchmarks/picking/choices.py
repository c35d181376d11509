"""Each design choice of ``net`` switched off in turn, on draw ``20c``, and checked by leaving one set out.

A choice holds for a left-out set if the other four alone would have made it.
"""

from unittest.mock import patch

import pandas as pd

from benchmarks.common import report
from benchmarks.picking.sets import SETS, PickingSet
from picksort.picking.methods import atlas, net
from picksort.picking.methods.picker import Picker

DRAW = "20c"
WITHOUT = {
    "refining": (net.NetPicker, "refine", Picker.refine),
    "added noise": (atlas, "_NOISE", 0.0),
    "swapped surroundings": (atlas, "_SWAPPED", 0.0),
    "raised detail": (net, "_DETAIL_GAIN", 0.0),
}


def main():
    sets, gains = [PickingSet(name) for name in SETS], {}
    for choice, change in WITHOUT.items():
        with patch.object(*change):
            gains[choice] = [-data.run("net", DRAW, seed=0).average_precision for data in sets]
    table = pd.DataFrame(gains, index=SETS).T + [data.run("net", DRAW).average_precision for data in sets]
    holds = sum(table.drop(columns=name).mean(axis=1) > 0 for name in SETS)
    report("picking_choices", table.assign(mean=table.mean(axis=1), holds_of_5=holds))


if __name__ == "__main__":
    main()
