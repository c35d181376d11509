"""Gathering what the pictures of a sorting need."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.progress import Progress
from picksort.core.reference import by_plane
from picksort.core.stems import output_stems
from picksort.execution.runner import Runner
from picksort.io.outputs import Outputs
from picksort.plotting.display import for_display
from picksort.sorting.audit import Assessment
from picksort.sorting.collection import Collection
from picksort.sorting.methods.features.planes import square
from picksort.sorting.objects import Objects

TILE_PX = 96


def thumbnails(objects: Objects, positions: Sequence[int] | np.ndarray, side: int = TILE_PX) -> np.ndarray:
    """Objects as 8-bit ``(n, side, side, 3)`` pictures on one scale, so that their brightness can be compared."""
    tiles, eight_bit = {}, True
    for position in sorted(positions):
        pixels = objects.read(objects.refs[position]).pixels
        tiles[position] = np.stack([square(plane, side, smooth=True) for plane in pixels])
        eight_bit &= pixels.dtype == np.uint8
    strip = np.concatenate(np.broadcast_arrays(*(tiles[position] for position in positions)), axis=1)
    if eight_bit and len(strip) == 3 and strip.max() > 128:  # Stains keep their true colours.
        return np.moveaxis(strip.clip(0, 255).astype(np.uint8), 0, -1).reshape(-1, side, side, 3)
    return np.broadcast_to(
        for_display(strip).reshape(len(positions), side, side, -1), (len(positions), side, side, 3)
    )


def draw_sorting(
    collection: Collection,
    classes: pd.DataFrame,
    assessment: Assessment | None,
    folder: Path,
    outputs: Outputs,
    progress: Progress,
) -> None:
    """Draw the confusion matrix, examples of each class, and any fields with their classes."""
    from picksort.plotting.style import save_figure
    from picksort.sorting.plots.classes import confusion_figure, field_figure, sheet_figure

    names = collection.labelling.names
    if assessment:
        save_figure(
            confusion_figure(assessment.confusion, assessment.source), outputs.stage(folder / "confusion.png")
        )
    shown = classes.sample(frac=1, random_state=collection.seed).groupby("label").head(12)
    tiles = thumbnails(collection.objects, shown.index)
    rows = {name: tiles[shown["label"] == name] for name in names}
    save_figure(sheet_figure(rows), outputs.stage(folder / "examples.png"))
    fields = by_plane(classes) if collection.objects.fields else {}
    runner, stems = Runner(collection.objects, progress), output_stems(list(fields))
    for ref, picture in runner.map(lambda _, image: for_display(image.pixels), "Drawing", list(fields)):
        target = outputs.stage(folder / "fields" / f"{stems[ref]}_classes.png")
        save_figure(field_figure(picture, fields[ref], names, str(ref)), target)
