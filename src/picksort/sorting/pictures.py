"""Pictures of objects: as thumbnails, by class, and on their fields."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from picksort.core.progress import Progress
from picksort.core.reference import by_plane
from picksort.core.stems import output_stems
from picksort.execution.runner import Runner
from picksort.io.outputs import Outputs
from picksort.plotting.display import for_display
from picksort.plotting.style import save_figure
from picksort.sorting.methods.features.planes import square
from picksort.sorting.objects import Objects
from picksort.sorting.plots.classes import field_figure, sheet_figure

TILE_PX = 96
_MEMBERS = 12


def thumbnails(objects: Objects, positions: Sequence[int] | np.ndarray, side: int = TILE_PX) -> np.ndarray:
    """Objects as 8-bit ``(n, side, side, 3)`` pictures on one scale, so that their brightness can be compared."""
    tiles, eight_bit = {}, True
    for position in sorted(positions):
        ref = objects.refs[position]
        pixels = objects.read(ref).pixels
        tiles[position] = np.stack(
            [square(plane, side, smooth=True) for plane in pixels]
        ) * objects.gains.get(ref.image, 1)
        eight_bit &= pixels.dtype == np.uint8 and ref.image not in objects.gains
    strip = np.concatenate(np.broadcast_arrays(*(tiles[position] for position in positions)), axis=1)
    if eight_bit and len(strip) == 3 and strip.max() > 128:  # Stains keep their true colours.
        return np.moveaxis(strip.clip(0, 255).astype(np.uint8), 0, -1).reshape(-1, side, side, 3)
    return np.broadcast_to(
        for_display(strip).reshape(len(positions), side, side, -1), (len(positions), side, side, 3)
    )


def members_figure(objects: Objects, labels: pd.Series, seed: int = 0) -> Figure:
    """A row of random members for each class. ``labels`` has a categorical value for some objects' positions."""
    shuffled = labels.sample(frac=1, random_state=seed)
    shown = shuffled.groupby(shuffled, observed=True).head(_MEMBERS)
    tiles = thumbnails(objects, shown.index)
    return sheet_figure({name: tiles[shown == name] for name in labels.cat.categories})


def draw_fields(
    objects: Objects, classes: pd.DataFrame, folder: Path, outputs: Outputs, progress: Progress
) -> None:
    """Draw each field with its objects' classes."""
    fields, names = by_plane(classes), objects.labelling.names
    outputs.replace_folder(folder, "**/*_classes.png")
    runner, stems = Runner(objects, progress), output_stems(list(fields))
    for ref, picture in runner.run(lambda _, image: for_display(image.pixels), "Drawing", list(fields)):
        target = outputs.stage(folder / f"{stems[ref]}_classes.png")
        save_figure(field_figure(picture, fields[ref], names, str(ref)), target)
