"""The offline demo: every step of the product on simulated images."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.io.file_names import absolute
from picksort.io.images import write_mrc
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.picks import write_picks
from picksort.picking.evaluate import evaluate
from picksort.picking.pick import pick, picture_file
from picksort.pipelines.demo.classes import demo_classes
from picksort.pipelines.demo.sorting import demo_sorting
from picksort.pipelines.demo.step import DemoStep
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(720, 960), shape="barrel", diameter=40, coverage=0.2, snr=0.15, contaminants=0.06)
_IMAGES, _CLICKS = 6, 20


@dataclass(frozen=True)
class Demo:
    """What the demo did, step by step."""

    steps: dict[str, DemoStep]
    notes: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        """Each step's figures."""
        return {name: step.figures for name, step in self.steps.items()}


def demo(folder: PathLike = "picksort-demo", seed: int = 0, progress: Progress = silent) -> Demo:
    """Pick and classify simulated particles, and sort simulated cells."""
    folder = Path(folder)
    steps = {"picking": demo_picking(folder, seed, progress)}
    steps["classes"] = demo_classes(folder / "picks.csv", SCENE.diameter, folder, seed, progress)
    steps["sorting"] = demo_sorting(folder, seed, progress)
    return Demo(steps)


def write_micrographs(folder: Path, scene: Scene, count: int, seed: int, outputs: Outputs) -> pd.DataFrame:
    """Simulate micrographs into a folder, and give the table of their true centres."""
    tables = []
    for index in range(count):
        micrograph = simulate_micrograph(scene, seed * count + index)
        path = folder / f"micrograph_{index + 1:02}.mrc"
        write_mrc(micrograph.pixels, outputs.stage(path), scene.pixel_size)
        x, y = micrograph.centres_xy.round(2).T
        tables.append(pd.DataFrame({"image": absolute(path), "x": x, "y": y}))
    return pd.concat(tables, ignore_index=True)


def demo_picking(folder: PathLike, seed: int = 0, progress: Progress = silent) -> DemoStep:
    """Fill a folder with micrographs, clicks on the first of them, the truth, picks, a model and pictures."""
    folder = Path(folder)
    with Outputs() as outputs:
        truth = write_micrographs(folder / "micrographs", SCENE, _IMAGES, seed, outputs)
        first = truth["image"].iloc[0]
        clicks = truth[truth["image"] == first].sample(_CLICKS, random_state=seed)
        slips = np.random.default_rng(seed).normal(0, 1.5, (_CLICKS, 2))
        clicks[["x", "y"]] = (clicks[["x", "y"]] + slips).round()
        write_picks(truth, folder / "truth.csv", outputs)
        write_picks(clicks, folder / "examples.csv", outputs)
    out, model = folder / "picks.csv", folder / "picker.safetensors"
    images = list(truth["image"].unique())
    picks = pick(images, folder / "examples.csv", out=out, save_model=model, seed=seed, progress=progress)
    picked, true = (table[table["image"] != first] for table in (picks, truth))
    scored = evaluate(picked, true, SCENE.diameter, plot=folder / "precision_recall.png").figures()
    lines = [
        f"Learnt from {_CLICKS} clicks on one micrograph, and found {len(picks):,} particles in {_IMAGES}.",
        "On the others: precision {precision:.2f}, recall {recall:.2f}.".format(**scored),
        f"Look at {picture_file(out)}",
    ]
    return DemoStep(lines, picks.figures() | {name: scored[name] for name in ("precision", "recall", "f1")})
