"""All four picking methods beside the rivals, on draw ``100a``: one table and one precision-recall figure.

About 5 minutes on two cores.
"""

import numpy as np
import pandas as pd

import picksort
from benchmarks.common import ROOT, peer, report
from benchmarks.picking.sets import PUBLISHED, SETS, PickingSet
from picksort.core.scoring import Curve
from picksort.picking.plots.curves import show_curves
from picksort.plotting.style import COLOURS, new_figure, save_figure, tidy

METHODS = ("net", "texton", "correlation", "blob")
RELION = "RELION templates"
DRAW = "100a"
PICTURES = ROOT / "docs" / "images"
RECALLS = (0.5, 0.6, 0.7, 0.8)


def run_relion(specimen):
    """Pick a set with RELION's templates, keep the picks beside ours, and give its timings."""
    out = specimen.picks_file("relion", DRAW)
    out.parent.mkdir(parents=True, exist_ok=True)
    images = sorted((specimen.folder / "test").iterdir())
    options = ("--train", specimen.examples(DRAW), "--diameter", specimen.diameter, "--out", out)
    return peer("relion_template", *images, *options)


def curves_of(specimen):
    curves = {method: specimen.run(method, DRAW) for method in METHODS}
    run_relion(specimen)
    return curves | {RELION: specimen.score(picksort.read_picks(specimen.picks_file("relion", DRAW)))}


def precision_at(curve, recall):
    """The precision where the recall is first reached; NaN if it never is."""
    table = curve.table()
    return table["precision"][table["recall"] >= recall].head(1).mean()


def precision_gaps(first, second):
    """In points, by set and recall, for two mappings of set to curve."""
    gaps = {
        name: {
            f"recall {at}": 100 * (precision_at(first[name], at) - precision_at(second[name], at))
            for at in RECALLS
        }
        for name in first
    }
    return with_mean(pd.DataFrame(gaps))


def with_mean(table):
    return table.assign(mean=table.mean(axis=1, skipna=False))


def without_scores(curve):
    """The picks that the default threshold keeps, as a person's picks would come: with no scores."""
    return Curve(curve.hits[curve.scores >= 0.5], None, curve.truth_count)


def draw(curves, table):
    figure = new_figure(13.5, 8.2)
    *panes, last = figure.subplots(2, 3).ravel()
    for axes, (name, own) in zip(panes, curves.items(), strict=True):
        show_curves(axes, own | {"texton's default picks, without scores": without_scores(own["texton"])})
        axes.set_title(
            f"{name} (Topaz, published: AP {table.loc['Topaz, published', name]:.3f})", fontsize=10
        )
    means = table["mean"].drop(f"{RELION}, published")
    last.bar_label(last.barh(means.index, means, color=[*COLOURS[:5], COLOURS[-1]]), fmt="%.3f", padding=3)
    last.set(xlim=(0, 1), xlabel="Mean average precision", ylim=np.array([len(means), 0]) - 0.5)
    tidy(last)
    PICTURES.mkdir(exist_ok=True)
    save_figure(figure, PICTURES / "pickers_curves.png")


def main():
    curves = {name: curves_of(PickingSet(name)) for name in SETS}
    by_method = pd.DataFrame(curves)
    published = PUBLISHED.xs(DRAW, level=1).rename(index="{}, published".format)
    table = with_mean(pd.concat([by_method.map(lambda curve: curve.average_precision), published]))
    report("pickers_ap", table)
    report("pickers_f1", with_mean(by_method.drop(RELION).map(lambda curve: curve.at(0.5)["f1"])))
    report(
        "pickers_gaps",
        precision_gaps(*(by_method.loc[own].to_dict() for own in ("texton", "correlation"))),
        1,
    )
    draw(curves, table)


if __name__ == "__main__":
    main()
