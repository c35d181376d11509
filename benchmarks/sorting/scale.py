"""Time and memory with ten times the cells: ``python -m benchmarks.sorting.scale [COUNT ...]``. About 20 minutes.

The cells are simulated, each in a file of its own. The first command reads them all and measures their classic
features. With DINOv2 that would take 40 minutes, so the other commands find the default 5,217 features in the
cache, as random blends of the blood set's. Every command starts with the files out of the system's cache, which
would otherwise hold all of the smaller set and only some of the larger.
"""

import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import PICKSORT, measure, report
from benchmarks.sorting.sets import LabelledSet
from picksort.io.cache_folder import FOLDER_VARIABLE
from picksort.simulate.cells import simulate_cells
from picksort.sorting.cache import FeatureCache
from picksort.sorting.collection import open_collection
from picksort.sorting.extractors import BuiltIn
from picksort.sorting.labels import Labelling
from picksort.sorting.methods.features import SETS
from picksort.sorting.methods.sampling import batches
from picksort.sorting.survey import content_digest


def write_images(folder, count):
    """Noisy copies of 1,000 cells, no two alike. Gives their digests and their classes."""
    (cells, labels), rng, digests = simulate_cells(1000), np.random.default_rng(0), []
    folder.mkdir()
    for index in range(count):
        pixels = cells[index % len(cells)] ^ rng.integers(4, size=cells.shape[1:], dtype=np.uint8)
        Image.fromarray(pixels.transpose(1, 2, 0)).save(folder / f"{index}.png", compress_level=0)
        digests.append(content_digest(pixels))
    return digests, np.resize(labels, count)


def fill_cache(digests, blood):
    """Give each image blended features, and return the classes that those stand for."""
    features = blood.both.store.read(np.arange(len(blood.both)))
    parts = [BuiltIn.of(name, 3, None, "cpu") for name in SETS]
    ends = np.cumsum([len(part.columns) for part in parts])
    first, second = np.random.default_rng(0).integers(len(features), size=(2, len(digests)))
    with closing(FeatureCache()) as cache:
        for rows in batches(len(digests)):
            blends = 0.8 * features[first[rows]] + 0.2 * features[second[rows]]
            for part, values in zip(parts, np.split(blends, ends[:-1], axis=1), strict=True):
                cache.put(zip([digest + part.tag for digest in digests[rows]], values, strict=True))
    return blood.truth[first]


def evict(folder):
    os.sync()
    for path in folder.rglob("*.*"):
        with path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(folder, truth, command, *more):
    """A command's cost, with 200 labels."""
    labels = pd.DataFrame({"image": [f"images/{index}.png" for index in range(200)], "label": truth[:200]})
    labels.to_csv(folder / "labels.csv", index=False)
    out = f"{command}.png" if command == "map" else f"{command}.csv"
    evict(folder)
    cost = measure(*PICKSORT, command, "images", "--labels", "labels.csv", "--out", out, *more, cwd=folder)
    return {"seconds": cost.seconds, "GiB": cost.peak_gib}


def in_process(images, truth):
    cells, rows = open_collection(images), {}
    for labels in (100, 300, 1000):
        labelling = Labelling.of(len(cells), dict(enumerate(truth[:labels])))
        trained = cells.train(labelling)
        steps = {"retrain and predict": lambda labelling=labelling: cells.train(labelling)}
        if labels == 100:
            steps["suggest"] = lambda a=labelling, b=trained: cells.suggest(a, 20, b)
            steps["map"] = lambda trained=trained: cells.map(trained=trained)
        for name, step in steps.items():
            times = []
            for _ in range(5):
                began = time.perf_counter()
                step()
                times.append(time.perf_counter() - began)
            rows[f"in process: {name}, {labels} labels"] = {"seconds": np.median(times)}
    return rows


def main():
    blood = LabelledSet.open("blood")
    for count in map(int, sys.argv[1:] or (20_000, 200_000)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            digests, truth = write_images(folder / "images", count)
            os.environ[FOLDER_VARIABLE] = str(folder / "cache")
            rows = {"sort, measuring": run(folder, truth, "sort", "--features", "classic", "--workers", 2)}
            truth = fill_cache(digests, blood)
            rows |= {command: run(folder, truth, command) for command in ("sort", "suggest", "map")}
            rows |= in_process(folder / "images", truth) if count <= 20_000 else {}
            report(f"sorting_scale_{count}", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
