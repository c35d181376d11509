"""Small simulated data sets for the picking tests."""

import numpy as np
import pandas as pd

import picksort
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(301, 420), diameter=30, coverage=0.25, snr=0.3)


def simulated(scene=SCENE, count=3):
    """Images by name, and the table of their true centres."""
    micrographs = {f"m{seed}": simulate_micrograph(scene, seed) for seed in range(count)}
    tables = [
        pd.DataFrame(m.centres_xy, columns=["x", "y"]).assign(image=name) for name, m in micrographs.items()
    ]
    return {name: m.pixels for name, m in micrographs.items()}, pd.concat(tables, ignore_index=True)


def figures(picks, truth, diameter=SCENE.diameter):
    return picksort.evaluate(picks, truth, diameter).figures()


def misses(picks, truth):
    """For each true particle, the ``(x, y)`` from it to the nearest pick."""
    found = []
    for name, true in truth.groupby("image"):
        steps = (
            picks[picks["image"] == name][["x", "y"]].to_numpy()[None] - true[["x", "y"]].to_numpy()[:, None]
        )
        found.append(steps[np.arange(len(true)), np.linalg.norm(steps, axis=2).argmin(axis=1)])
    return np.concatenate(found)
