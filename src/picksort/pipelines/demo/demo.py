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
from picksort.io.picks import read_picks, write_picks
from picksort.picking.evaluate import evaluate
from picksort.picking.pick import pick, picture_file
from picksort.pipelines.demo.screen import SCREENED, demo_screen
from picksort.pipelines.demo.sorting import demo_sorting
from picksort.pipelines.demo.step import DemoStep
from picksort.pipelines.screen.records import PICKER
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(720, 960), shape="barrel", diameter=40, coverage=0.2, snr=0.15, contaminants=0.06)
_SYMMETRY, _IMAGES, _CLICKS = "D7", 6, 20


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
    """Screen simulated micrographs, score their picker, and sort simulated cells."""
    folder = Path(folder)
    write_demo_micrographs(folder, seed)
    steps = {"screen": demo_screen(folder, _SYMMETRY, seed, progress)}
    steps["picking"] = demo_picking(folder, folder / SCREENED / PICKER, progress)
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


def write_demo_micrographs(folder: Path, seed: int = 0) -> None:
    """Fill a folder with micrographs, clicks on the first of them, and the truth."""
    with Outputs() as outputs:
        truth = write_micrographs(folder / "micrographs", SCENE, _IMAGES, seed, outputs)
        clicks = truth[truth["image"] == truth["image"].iloc[0]].sample(_CLICKS, random_state=seed)
        slips = np.random.default_rng(seed).normal(0, 1.5, (_CLICKS, 2))
        clicks[["x", "y"]] = (clicks[["x", "y"]] + slips).round()
        write_picks(truth, folder / "truth.csv", outputs)
        write_picks(clicks, folder / "examples.csv", outputs)


def demo_picking(folder: Path, model: Path, progress: Progress = silent) -> DemoStep:
    """Pick those micrographs with the model that was learnt from the clicks, and score it against the truth."""
    out, truth = folder / "picks.csv", read_picks(folder / "truth.csv")
    picks = pick(folder / "micrographs", model=model, out=out, save_model=folder / PICKER, progress=progress)
    picked, true = (table[table["image"] != truth["image"].iloc[0]] for table in (picks, truth))
    scored = evaluate(picked, true, SCENE.diameter, plot=folder / "precision_recall.png").figures()
    lines = [
        f"Learnt from {_CLICKS} clicks on one micrograph, and found {len(picks):,} particles in {_IMAGES}.",
        "On the others: precision {precision:.2f}, recall {recall:.2f}.".format(**scored),
        f"Look at {picture_file(out)}",
    ]
    return DemoStep(lines, picks.figures() | {name: scored[name] for name in ("precision", "recall", "f1")})
