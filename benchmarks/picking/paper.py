"""The paper's own settings against our defaults, and what ``--tune`` adds, on draw ``100a``. About 5 minutes."""

from dataclasses import replace
from unittest.mock import patch

import pandas as pd

import picksort
from benchmarks.common import report
from benchmarks.picking.methods_accuracy import DRAW, precision_gaps, with_mean
from benchmarks.picking.sets import SETS, PickingSet
from picksort.picking.methods.catalogue import METHODS
from picksort.picking.methods.correlation import Matching
from picksort.picking.methods.texton.samples import Weights
from picksort.picking.methods.texton.windows import Windows

SYNTHETIC_ONLY = Weights(crowding=1, random_places=0, anywhere=0)
VARIANTS = {
    "texton, as in the paper": {"windows": Windows(1, 2, (), square=True), "weights": SYNTHETIC_ONLY},
    "texton, round windows": {"windows": Windows(1, 2, ()), "weights": SYNTHETIC_ONLY},
    "texton, also rings and a narrower crown": {"weights": SYNTHETIC_ONLY},
    "correlation, as in the paper": {"matching": Matching(mask=1, best_only=True)},
}


def trained(specimen, method, settings):
    """The model of a method whose picker has these attributes."""

    class Variant(METHODS[method]):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            vars(self).update(settings)

    with patch.dict(METHODS, {method: Variant}):
        test, examples = specimen.folder / "test", specimen.examples(DRAW)
        return picksort.pick(test, examples, diameter=specimen.diameter, method=method).model


def curves_of(specimen):
    models = {name: trained(specimen, name.split(",")[0], settings) for name, settings in VARIANTS.items()}
    models["correlation, as in the paper, spacing 1.2"] = replace(
        models["correlation, as in the paper"], spacing=1.2
    )
    curves = {
        name: specimen.score(picksort.pick(specimen.folder / "test", model=model, keep_all=True))
        for name, model in models.items()
    }
    return curves | {"texton, tuned": specimen.run("texton", DRAW, tune=specimen.folder / "truth_train.csv")}


def main():
    curves = pd.DataFrame({name: curves_of(PickingSet(name)) for name in SETS})
    report("pickers_paper", with_mean(curves.map(lambda curve: curve.average_precision)))
    pair = (curves.loc[f"{method}, as in the paper"].to_dict() for method in ("texton", "correlation"))
    report("pickers_paper_gaps", precision_gaps(*pair), 1)


if __name__ == "__main__":
    main()
