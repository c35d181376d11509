"""The sorting part of the demo: simulated cells, labelled by a simulated user, with no download."""

from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from picksort.core.progress import Progress, silent
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.tables import write_table
from picksort.pipelines.demo.step import DemoStep
from picksort.simulate.cells import PHASES, simulate_cells
from picksort.sorting.collection import open_collection
from picksort.sorting.labels import Labelling
from picksort.sorting.map import map_images
from picksort.sorting.sort import sort

_SHARES = {"control": (0.6, 0.1, 0.1, 0.1, 0.1), "treated": (0.25, 0.1, 0.35, 0.05, 0.25)}
_CELLS, _ROUNDS, _AUDIT = 150, 5, 60


def demo_sorting(
    folder: PathLike, seed: int = 0, progress: Progress = silent, overwrite: bool = False
) -> DemoStep:
    """Write cells to ``folder/cells``, label some as ``suggest`` asks, and write the map, classes and counts."""
    folder = Path(folder)
    truth = _write_cells(folder, seed, overwrite)
    images = folder / "cells"
    options: dict[str, Any] = {"features": "classic", "seed": seed, "progress": progress}
    cells = open_collection(images, **options)
    answers = truth.set_index("image").loc[[ref.image for ref in cells.refs], "label"].to_numpy()
    taught: dict[int, str] = {}
    for _ in range(_ROUNDS):
        taught |= {at: answers[at] for at in cells.suggest(Labelling.of(len(cells), taught), len(PHASES))}
    asked = [*taught, *cells.draw_audit(Labelling.of(len(cells), taught), _AUDIT)]
    labels = cells.objects.table(asked).assign(
        label=answers[asked], role=[""] * len(taught) + ["audit"] * _AUDIT
    )
    with Outputs(overwrite) as outputs:
        write_table(labels, outputs.stage(folder / "labels.csv"))
    options["metadata"] = folder / "metadata.csv"
    out, counts, picture = folder / "classes.csv", folder / "counts.csv", folder / "map.png"
    result = sort(images, labels, out=out, counts=counts, overwrite=overwrite, **options)
    map_images(images, labels, colour="condition", out=picture, overwrite=overwrite, **options)
    right = float((result.classes["label"] == answers).mean())
    assert result.assessment is not None
    lines = [
        f"Sorted {len(cells)} simulated cells into {len(result.model.classes)} classes from {len(taught)} labels: "
        f"{right:.1%} are right.",
        f"An audit of {_AUDIT} estimated {result.assessment.accuracy}.",
        f"See {picture} and {counts}.",
    ]
    return DemoStep(lines, {**result.figures(), "labels": len(taught), "true_accuracy": right})


def _write_cells(folder: Path, seed: int, overwrite: bool) -> pd.DataFrame:
    rows = []
    with Outputs(overwrite) as outputs:
        for number, (condition, shares) in enumerate(_SHARES.items()):
            images, labels = simulate_cells(_CELLS, shares=shares, seed=2 * seed + number)
            for index, (pixels, label) in enumerate(zip(images, labels, strict=True)):
                path = (folder / "cells").resolve() / f"{condition}_{index:03}.png"
                Image.fromarray(pixels.transpose(1, 2, 0)).save(outputs.stage(path), compress_level=1)
                rows.append((str(path), condition, label))
        truth = pd.DataFrame(rows, columns=["image", "condition", "label"])
        write_table(truth[["image", "condition"]], outputs.stage(folder / "metadata.csv"))
        write_table(truth[["image", "label"]], outputs.stage(folder / "cells_truth.csv"))
    return truth
