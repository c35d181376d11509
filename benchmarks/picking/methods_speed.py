"""TextonSVM and correlation beside RELION's templates, in one run. Name some sets, or none for all (4 minutes).

``pick s`` is for each image, from its file to its picks, with a model and the libraries loaded. RELION's is that of
``relion_autopick`` on MRC files. It uses one thread, so ``core s`` is the like-for-like figure.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import picksort
from benchmarks.common import PICKSORT, measure, report
from benchmarks.picking.methods_accuracy import DRAW, RELION, run_relion
from benchmarks.picking.sets import SETS, PickingSet
from picksort.execution.runner import Runner
from picksort.io.image_set import open_images
from picksort.picking.examples import read_examples
from picksort.picking.models import write_picker
from picksort.picking.train import Settings, train


def timed_run(specimen, method, examples):
    """Train, then pick the test images: the model, all its picks, and the times."""
    runner = Runner(open_images(specimen.folder / "test"))
    began = time.perf_counter()
    settings = Settings(diameter=specimen.diameter, method=method)
    model = train(runner, read_examples(examples, runner.images), settings).model
    trained, used = time.perf_counter(), time.process_time()
    picks = picksort.pick(runner.images, model=model, keep_all=True)
    count = len(runner.images.refs)
    times = {
        "pick s": (time.perf_counter() - trained) / count,
        "core s": (time.process_time() - used) / count,
    }
    return model, picks, {"train s": trained - began} | times


def command_seconds(specimen, model):
    """The whole command on the test images with a saved model: start-up and the preview included."""
    with tempfile.TemporaryDirectory() as work:
        file = Path(work, "model.safetensors")
        write_picker(model, file)
        return measure(
            *PICKSORT, "pick", specimen.folder / "test", "--model", file, "--out", Path(work, "picks.csv")
        ).seconds


def main():
    names, rows = sys.argv[1:] or SETS, {}
    for specimen in map(PickingSet, names):
        rival = run_relion(specimen)
        each = rival["pick_s"] / rival["images"]
        rows[specimen.name, RELION] = {
            "train s": rival["train_s"],
            "pick s": each,
            "command s": rival["pick_s"],
        }
        for method in ("texton", "correlation"):
            model, _, times = timed_run(specimen, method, specimen.examples(DRAW))
            ratios = {"times faster": each / times["pick s"], "for each core": each / times["core s"]}
            rows[specimen.name, method] = times | {"command s": command_seconds(specimen, model)} | ratios
    report("_".join(["pickers_speed", *sys.argv[1:]]), pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
