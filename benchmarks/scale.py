"""Whole data sets: ten times the micrographs, a second worker, and the scheduler's cost. About 5 minutes."""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import picksort
from benchmarks.common import PICKSORT, measure, report
from benchmarks.picking.speed import linked
from picksort.execution import tasks
from picksort.execution.runner import Runner
from picksort.io.images import write_mrc

SCENE = picksort.Scene(size=(1024, 1440), diameter=56, coverage=0.25)
ON_WORKERS = 1500


def prepare(work):
    """Eight simulated micrographs, and a model learnt from the first."""
    micrographs = [picksort.simulate_micrograph(SCENE, seed) for seed in range(8)]
    sources = [work / f"source{index}.mrc" for index in range(8)]
    for micrograph, path in zip(micrographs, sources, strict=True):
        write_mrc(micrograph.pixels, path)
    picksort.pick(
        sources[0], micrographs[0].centres_xy[:20], diameter=SCENE.diameter, save_model=work / "model"
    )
    return sources


def growth(work, sources):
    figures = {}
    for count in (300, 3000):
        folder = linked(sources, work / f"n{count}", count)
        cost = measure(*PICKSORT, "pick", folder, "--model", work / "model", "--out", work / f"n{count}.star")
        figures |= {f"{count} micrographs, s": cost.seconds, f"{count} micrographs, peak GiB": cost.peak_gib}
    return figures


def on_workers(work, sources, workers):
    """A whole call on one-thread workers, which have loaded their libraries in an earlier one."""
    folder = linked(sources, work / f"w{workers}", ON_WORKERS)
    os.environ["OMP_NUM_THREADS"] = str(workers)
    with picksort.cluster(workers=workers):
        picksort.pick(sources, model=work / "model")
        began, began_cpu = time.perf_counter(), time.process_time()
        picksort.pick(folder, model=work / "model")
        seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - began_cpu
    return {
        f"{workers} worker(s), images a second": ON_WORKERS / seconds,
        f"{workers} worker(s), scheduler and client, ms an image": 1000 * cpu_seconds / ON_WORKERS,
    }


def scheduler_cost():
    """The CPU seconds of this process, which holds the scheduler and the client, for each empty task."""
    runner = Runner(picksort.open_images([np.zeros((2, 2))] * 2000))
    with mock.patch.object(tasks, "MOST_IMAGES", 1), picksort.cluster(workers=2):
        began = time.process_time()
        for _ in runner.run(lambda *_: 0, "", bulk=True):
            pass
        return (time.process_time() - began) / 2000


def main():
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        sources = prepare(work)
        figures = growth(work, sources) | on_workers(work, sources, 1) | on_workers(work, sources, 2)
    figures["scheduler and client, ms a task"] = 1000 * scheduler_cost()
    report("scale", pd.Series(figures, name="value").to_frame())


if __name__ == "__main__":
    main()
