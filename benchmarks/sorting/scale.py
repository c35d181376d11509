"""Time and memory with many images and cached features: ``python -m benchmarks.sorting.scale [COUNT ...]``.

The images are real files. Their cached features are not measured from them, which would take half an hour: they
are random blends of the blood set's, so they have the default's full width (5,217) and a real structure.
The first command, ``map``, reads every file; later ones pass over those that have settled since.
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
from picksort.formats.cache_folder import FOLDER_VARIABLE
from picksort.formats.feature_cache import FeatureCache, content_digest
from picksort.sorting.features import SETS
from picksort.sorting.sampling import batches
from picksort.workflows.sorting import Labelling, open_collection
from picksort.workflows.sorting.describing import BuiltIn


def write_images(folder, count, features, truth):
    """Write the files, fill the cache for them, and give their classes."""
    rng, parts = np.random.default_rng(0), [BuiltIn.of(name, 3, None, "cpu") for name in SETS]
    ends, (first, second) = (
        np.cumsum([len(part.columns) for part in parts]),
        rng.integers(len(truth), size=(2, count)),
    )
    folder.mkdir()
    with closing(FeatureCache()) as cache:
        for rows in batches(count):
            blends, items = 0.8 * features[first[rows]] + 0.2 * features[second[rows]], []
            for index, blend in enumerate(blends, start=rows.start):
                pixels = rng.integers(256, size=(3, 16, 16), dtype=np.uint8)
                Image.fromarray(pixels.transpose(1, 2, 0)).save(folder / f"{index}.png", compress_level=0)
                keys = [content_digest(pixels) + part.tag for part in parts]
                items += zip(keys, np.split(blend, ends[:-1]), strict=True)
            cache.put(items)
    return truth[first]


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
    features = blood.both.store.read(np.arange(len(blood.both)))
    for count in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            os.environ[FOLDER_VARIABLE], images = folder, Path(folder) / "images"
            truth = write_images(images, count, features, blood.truth)
            labels = pd.DataFrame(
                {"image": [f"images/{index}.png" for index in range(200)], "label": truth[:200]}
            )
            labels.to_csv(Path(folder) / "labels.csv", index=False)
            rows = {}
            for command, out in {"map": "map.png", "suggest": "next.csv", "sort": "classes.csv"}.items():
                cost = measure(*PICKSORT, command, images, "--labels", "labels.csv", "--out", out, cwd=folder)
                rows[command] = {
                    "seconds": cost.seconds,
                    "core-seconds": cost.core_seconds,
                    "GiB": cost.peak_gib,
                }
            rows |= in_process(images, truth) if count <= 10_000 else {}
            report(f"sorting_scale_{count}", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
