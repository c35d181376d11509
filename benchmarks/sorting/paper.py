"""The CARTA paper's experiments, on our data: ``python -m benchmarks.sorting.paper [EXPERIMENT ...]``."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import ndimage

from benchmarks.common import report
from benchmarks.sorting.sets import NAMES, LabelledSet, balanced, calibration_error
from picksort.sorting.collection import open_collection
from picksort.sorting.labels import Labelling
from picksort.sorting.methods.search import SearchSettings
from picksort.sorting.methods.som import grid_distances
from picksort.sorting.statistics import count_classes

GRID = (10, 10)


def carta():
    """The paper's whole procedure on the whole pool."""
    rows = {}
    for name in NAMES:
        data, runs = LabelledSet.open(name, features="kbi"), 5 if name == "mitosis" else 1
        results = [data.reseeded(seed).test(range(data.pool_size), "carta") for seed in range(runs)]
        scores = [(balanced(table), calibration_error(table)) for table in results]
        rows[name] = dict(zip(["balanced", "calibration"], np.mean(scores, axis=0), strict=True)) | {
            "runs": runs
        }
    return pd.DataFrame(rows).T


def _neighbour_agreement(layout, truth, counted):
    """How often another image on the same or an adjacent node is of an image's class, in per cent."""
    classes = pd.factorize(truth)[0]
    near = (grid_distances(layout.grid) <= 1) @ layout.tally(classes, classes.max() + 1)
    own, everyone = near[layout.nodes, classes] - 1, near.sum(axis=1)[layout.nodes] - 1
    return 100 * (own / np.maximum(everyone, 1))[counted].mean()


def search():
    """Figure 1d: the map before and after the search, judged on test images, with 10 labels a class."""
    rows = []
    for name in NAMES:
        kbi, default = LabelledSet.open(name, features="kbi"), LabelledSet.open(name)
        cells, test = kbi.both, slice(kbi.pool_size, None)
        for seed in range(2):
            labelling = kbi.labelling(kbi.some_of_each(10, np.random.default_rng(seed)))
            layouts = {"random features": cells.map(GRID, columns=cells.chosen(cells.search(labelling)))}
            for title, settings in {
                "paper's fitness": SearchSettings(separation=0),
                "with separation": None,
            }.items():
                layouts[title] = cells.map(
                    GRID, columns=cells.chosen(cells.search(labelling, None, settings).run())
                )
            layouts["default, no labels"] = default.both.map(GRID)
            layouts["default"] = default.both.map(GRID, default.both.train(labelling))
            rows.append(
                {"set": name} | {k: _neighbour_agreement(v, kbi.truth, test) for k, v in layouts.items()}
            )
    return pd.DataFrame(rows).groupby("set", sort=False).mean()


def look_alikes():
    """Figure 1e: of the 20 images ranked first from four examples of one class, the per cent of that class."""
    rows, rng = [], np.random.default_rng(0)
    for name in NAMES:
        kbi, default = LabelledSet.open(name, features="kbi"), LabelledSet.open(name)
        for examples in kbi.some_of_each(4, rng).reshape(-1, 4):
            labelling, kind = kbi.labelling(examples), kbi.truth[examples[0]]
            columns = kbi.both.chosen(kbi.both.search(labelling).run())
            ranked = {
                "chance": np.arange(len(kbi.both)),
                "carta": kbi.both.more_like(labelling, kind, 20, columns),
                "default": default.both.more_like(labelling, kind, 20),
            }
            rows.append(
                {"set": name} | {key: 100 * (kbi.truth[at] == kind).mean() for key, at in ranked.items()}
            )
    return pd.DataFrame(rows).groupby("set", sort=False).mean()


def _rescored(data, images, features):
    altered = replace(data, both=open_collection(images, features=features, cache=False))
    return balanced(altered.test(range(data.pool_size)))


def noise():
    """Figure 5a: kbi against tas on the mitosis set with Gaussian noise added, in grey levels of 255."""
    data, rng = LabelledSet.open("mitosis", features="tas"), np.random.default_rng(0)
    clean, rows = np.stack([data.both.objects.read(ref).pixels[:2] for ref in data.both.refs]), {}
    for sd in (0, 25, 50, 100, 200):
        images = list(np.clip(clean + rng.normal(0, sd, clean.shape), 0, 255))
        rows[sd] = {features: _rescored(data, images, features) for features in ("kbi", "tas")}
    return pd.DataFrame(rows).T


def rotation():
    """Figure 5b: rings against kbi on the mitosis set, with the test images, or all, turned at random."""
    data, rng = LabelledSet.open("mitosis", features="tas"), np.random.default_rng(0)
    upright = [data.both.objects.read(ref).pixels[:2].astype(np.float32) for ref in data.both.refs]
    turned = [
        ndimage.rotate(image, rng.uniform(0, 360), (1, 2), False, order=0, mode="reflect")
        for image in upright
    ]
    cases = {"none": upright, "test": upright[: data.pool_size] + turned[data.pool_size :], "all": turned}
    sets = ("kbi", "rings")
    return pd.DataFrame({name: {key: _rescored(data, cases[key], name) for key in cases} for name in sets})


def shares():
    """Figure 2c: class shares from 10 suggested labels a class, before and after 200 audits of 100, in points."""
    rows, rng = {}, np.random.default_rng(0)
    for name in NAMES:
        data = LabelledSet.open(name)
        taught = {at: data.truth[at] for at in data.ask(10, 0)}
        names, true = np.unique(data.truth, return_counts=True)
        labelling = Labelling.of(len(data.both), taught, names=names)
        predicted, tables = data.both.train(labelling).predicted, []
        for _ in range(200):
            audit = {
                at: data.truth[at] for at in rng.choice(data.both.objects.free(labelling), 100, replace=False)
            }
            tables.append(
                count_classes(data.both, Labelling.of(len(predicted), taught, audit, names), predicted)
            )
        table, true, point = pd.concat(tables), np.tile(true, 200), 100 / len(predicted)
        rows[name] = {
            "error as sorted": (table["count"] - true).abs().mean() * point,
            "error corrected": (table["corrected"] - true).abs().mean() * point,
            "half width": (table["corrected_high"] - table["corrected_low"]).mean() * point / 2,
            "coverage": 100 * ((table["corrected_low"] <= true) & (true <= table["corrected_high"])).mean(),
        }
    return pd.DataFrame(rows).T


def _lasso_actions(layout, truth):
    """A simulated user labels the tiles, with one lasso or click for each connected patch of a class."""
    shown = layout.representatives()
    tiles = np.where(shown >= 0, truth[shown], "").reshape(layout.grid)
    patches = [ndimage.label((tiles == name) | (tiles == "")) for name in np.unique(truth[shown[shown >= 0]])]
    names = np.unique(truth[shown[shown >= 0]])
    actions = sum(
        len(np.unique(found[tiles == name])) for name, (found, _) in zip(names, patches, strict=True)
    )
    return shown[shown >= 0], actions


def effort():
    """Figures 1f and 1g, with a simulated user who never errs: actions to label a map's tiles, and the result."""
    rows = {}
    for name in NAMES:
        data = LabelledSet.open(name)
        tiles, actions = _lasso_actions(data.pool().map(GRID), data.truth)
        at_random = [np.random.default_rng(seed).permutation(data.pool_size)[:actions] for seed in range(5)]
        rows[name] = {
            "actions one by one": len(tiles),
            "actions by map": actions,
            "balanced by map": balanced(data.test(tiles)),
            "as many random labels": np.mean([balanced(data.test(labelled)) for labelled in at_random]),
        }
    return pd.DataFrame(rows).T


EXPERIMENTS = {each.__name__: each for each in (carta, search, look_alikes, noise, rotation, shares, effort)}

if __name__ == "__main__":
    for asked in sys.argv[1:] or EXPERIMENTS:
        report(f"sorting_{asked}", EXPERIMENTS[asked](), 1)
