"""Speed beside the rivals: ``python -m benchmarks.sorting.speed [PART ...]``.

The first run installs cp_measure in an environment of its own, under benchmarks/results/.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from minisom import MiniSom
from scipy.spatial.distance import cdist

from benchmarks.common import PICKSORT, RESULTS, measure, report, shared
from benchmarks.sorting.sets import LabelledSet
from picksort.io.images import read_image
from picksort.sorting.extractors import BuiltIn
from picksort.sorting.methods.features import SETS
from picksort.sorting.methods.features.planes import resize
from picksort.sorting.methods.search import FeatureSearch
from picksort.sorting.methods.som import train_som


def median_ms(function, arguments, clock=time.perf_counter):
    times = []
    for argument in arguments:
        began = clock()
        function(argument)
        times.append(clock() - began)
    return 1e3 * np.median(times)


def features():
    """CPU time for one channel of 130 px, taken from the blood and mitosis sets."""
    files = [
        file
        for name in ("blood", "mitosis")
        for file in sorted(shared(f"data/sorting/{name}/pool").iterdir())[:15]
    ]
    images = np.stack([resize(read_image(file).pixels[1], 130, 130) for file in files])
    python, stack = RESULTS / "cp_measure" / "bin" / "python", RESULTS / "images_130.npy"
    if not python.exists():
        measure(sys.executable, "-m", "venv", python.parents[1])
        measure(python, "-m", "pip", "install", "cp_measure[numba]==0.5.0")
    np.save(stack, images)
    rows = json.loads(measure(python, Path(__file__).with_name("rival_features.py"), stack).out)
    for part in (BuiltIn.of(name, 1, None, "cpu") for name in SETS):
        rows[part.name] = {
            "ms": median_ms(part.load(), images[:, None], time.process_time),
            "features": len(part.columns),
        }
    return pd.DataFrame(rows).T


def som():
    """A 10 x 10 map of the plankton set's 1,800 x 64 leading kbi components."""
    points = LabelledSet.open("plankton", features="kbi").both.points[:, :64].copy()

    def rival(epochs, rate):
        net = MiniSom(
            10, 10, 64, sigma=3, learning_rate=rate, random_seed=0, sigma_decay_function="linear_decay_to_one"
        )
        net.random_weights_init(points)
        net.train(points, epochs * len(points), random_order=True)
        return net.get_weights().reshape(100, -1)

    def usual(epochs):
        net = MiniSom(10, 10, 64, random_seed=0)
        net.random_weights_init(points)
        net.train(points, epochs * len(points), random_order=True)
        return net.get_weights().reshape(100, -1)

    trainers = {"picksort": lambda: train_som(points, (10, 10))}
    trainers |= {f"MiniSom, defaults, {epochs} epochs": lambda n=epochs: usual(n) for epochs in (3, 10, 20)}
    trainers["MiniSom, sigma 3 to 1, 10 epochs"] = lambda: rival(10, 0.5)
    rows = {}
    for name, train in trainers.items():
        distances = cdist(points, train())
        first, second = np.divmod(distances.argsort(axis=1)[:, :2].T, 10)
        apart = np.maximum(np.abs(first[0] - first[1]), np.abs(second[0] - second[1])) > 1
        rows[name] = {
            "ms": median_ms(lambda _, train=train: train(), range(9 if name == "picksort" else 1)),
            "quantisation error": distances.min(axis=1).mean(),
            "topographic error": apart.mean(),
        }
    return pd.DataFrame(rows).T


def generation():
    """One generation of 64 individuals on 10 x 10 nodes, choosing among 296 features."""
    data, rows = LabelledSet.open("plankton", features="kbi"), {}
    for count in (20, 256):
        search = FeatureSearch(data.both.scaled(np.arange(count)), pd.factorize(data.truth[:count])[0] % 4)
        rows[f"{count} images"] = {"ms": median_ms(lambda _, search=search: search.step(), range(20))}
    return pd.DataFrame(rows).T


def commands():
    """Whole commands on the mitosis set's 707 colour images of 64 px, start-up included."""
    data, rows = shared("data/sorting/mitosis"), {}
    with tempfile.TemporaryDirectory() as folder:
        labels, images = Path(folder) / "labels.csv", [data / "pool", data / "test"]
        pd.read_csv(data / "truth_pool.csv").groupby("label").head(10).to_csv(labels, index=False)
        jobs = {
            "suggest, nothing cached": ["suggest", "--out", "a.csv"],
            "suggest": ["suggest", "--labels", labels, "--out", "a.csv"],
            "sort": ["sort", "--labels", labels, "--out", "b.csv", "--save-model", "model.safetensors"],
            "sort --model": ["sort", "--model", "model.safetensors", "--out", "b.csv"],
            "sort --method carta": ["sort", "--labels", labels, "--method", "carta", "--out", "b.csv"],
            "map": ["map", "--labels", labels, "--out", "map.png"],
            "features": ["features", "--out", "c.csv"],
        }
        for name, (command, *options) in jobs.items():
            cost = measure(
                "env", f"PICKSORT_CACHE={folder}", *PICKSORT, command, *images, *options, cwd=folder
            )
            rows[name] = {"seconds": cost.seconds, "core-seconds": cost.core_seconds, "GiB": cost.peak_gib}
    return pd.DataFrame(rows).T


PARTS = {each.__name__: each for each in (features, som, generation, commands)}

if __name__ == "__main__":
    for asked in sys.argv[1:] or PARTS:
        report(f"sorting_speed_{asked}", PARTS[asked]())
