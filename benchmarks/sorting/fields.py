"""Live and dead cells in fields, by picks and by sliding windows: ``python -m benchmarks.sorting.fields``."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import picksort
from benchmarks.common import RESULTS, report, shared
from benchmarks.sorting.sets import balanced
from picksort.core.reference import refs_to_table
from picksort.io.image_set import open_images
from picksort.io.picks import read_picks
from picksort.sorting.objects import open_objects
from picksort.sorting.sort import sort

DIAMETER, BOX = 16, 32


def nearest(objects, truth):
    """For each object, the distance to the nearest true cell of its image and that cell's label."""
    found = pd.DataFrame({"distance": np.inf, "truth": ""}, objects.index)
    for image, cells in truth.groupby("image"):
        rows = objects.index[objects["image"] == image]
        distances, which = KDTree(cells[["x", "y"]]).query(objects.loc[rows, ["x", "y"]])
        found.loc[rows, "distance"], found.loc[rows, "truth"] = distances, cells["label"].to_numpy()[which]
    return objects.join(found)


def score(results):
    accuracy = 100 * (results["truth"] == results["label"]).mean()
    return {"objects": len(results), "accuracy": accuracy, "balanced": balanced(results)}


def window_classes(windows, truth):
    """A window is of the cell in its middle half, and ``empty`` if it holds none. Any other is left out."""
    windows = nearest(windows, truth)
    windows = windows[(windows["distance"] <= BOX / 4) | (windows["distance"] > BOX * 0.75)]
    return windows.assign(truth=windows["truth"].where(windows["distance"] <= BOX / 4, "empty"))


def main():
    folder = shared("data/fields/live_dead")
    examples, truth = folder / "examples_100a.csv", read_picks(folder / "truth_test.csv")
    picks = picksort.pick(folder / "test", examples, diameter=DIAMETER)
    result = sort(
        folder / "test", examples, picks=picks, box=BOX, pictures=RESULTS / "live_dead", overwrite=True
    )
    matched = nearest(result.classes, truth).query(f"distance <= {DIAMETER / 2}")
    print(f"{len(picks)} picks, of which {len(matched)} are on one of the {len(truth)} marked cells.")
    print("Counts:", result.figures()["counts"], "Marked:", truth["label"].value_counts().to_dict())
    rows = {"pick, then sort": score(matched)}
    rows["marked centres"] = score(
        nearest(sort(folder / "test", examples, picks=truth, box=BOX).classes, truth)
    )
    train = refs_to_table(open_objects(folder / "train", window=BOX).refs)
    train = window_classes(train, read_picks(folder / "truth_train.csv")).sample(frac=1, random_state=0)
    labels = train.groupby("truth").head(50).rename(columns={"truth": "label"})[["image", "x", "y", "label"]]
    windows = sort(open_images(folder / "test").names[::3], labels, window=BOX).classes
    rows["sliding windows"] = score(window_classes(windows, truth))
    report("sorting_fields", pd.DataFrame(rows).T, 1)


if __name__ == "__main__":
    main()
