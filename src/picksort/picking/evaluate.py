"""The ``evaluate`` workflow. It loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import NameIndex, some_of
from picksort.core.scoring import Curve, score_picks
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.io.images import read_image
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn


@dataclass(frozen=True)
class Evaluation(Drawn):
    """How well a set of picks agrees with the truth."""

    curve: Curve
    threshold: float | None
    """The score from which picks count towards precision, recall and F1; None counts them all."""
    images: int
    unannotated: list[str]
    """Picked images with no true particle: all their picks are false."""
    unpicked: list[str]
    """Annotated images with no pick: all their particles are missed."""

    def views(self) -> list[Any]:
        from picksort.picking.plots.curves import curves_figure

        return [curves_figure({"picks": self.curve}), pd.DataFrame([self.figures()])]

    def figures(self) -> dict[str, Any]:
        """Average precision (None without scores), precision, recall, F1, the best F1, and the counts."""
        table = self.curve.table()
        best = table.loc[table["f1"].idxmax()] if len(table) and self.curve.scores is not None else None
        return {
            "average_precision": self.curve.average_precision,
            **(self.curve.at() if self.threshold is None else self.curve.at(self.threshold)),
            "threshold": self.threshold,
            "best_f1": None if best is None else float(best["f1"]),
            "best_threshold": None if best is None else float(best["threshold"]),
            "picks": len(self.curve.hits),
            "truth": self.curve.truth_count,
            "images": self.images,
            "unannotated_images": len(self.unannotated),
            "unpicked_images": len(self.unpicked),
        }


def evaluate(
    picks: Picks,
    truth: Picks,
    diameter: Size,
    *,
    threshold: float | None = None,
    pixel_size: float | None = None,
    plot: PathLike | None = None,
    curve: PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score picks against the true positions, each a file or a table. Rows labelled ``junk`` are left out.

    Going down by score, a pick takes the nearest free true particle within half a ``diameter``, or is false.
    ``plot`` is a picture of the precision-recall curve to write, and ``curve`` a CSV table of it.
    """
    picked, true = _with_common_names(picks, truth)
    picked_images, true_images = set(picked["image"]), set(true["image"])
    if true.empty:
        raise PicksortError("The truth holds no particles.")
    if picked_images and not picked_images & true_images:
        raise PicksortError(
            f"The picks and the truth have no image in common: the picks name {some_of(sorted(picked_images), 1)}, "
            f"and the truth {some_of(sorted(true_images), 1)}."
        )
    if in_angstroms(diameter) and pixel_size is None:
        pixel_size = _recorded_pixel_size(true["image"].iloc[0])
    result = Evaluation(
        score_picks(picked, true, to_pixels(diameter, pixel_size)),
        threshold,
        len(picked_images | true_images),
        sorted(picked_images - true_images),
        sorted(true_images - picked_images),
    )
    with Outputs(overwrite) as outputs:
        if curve is not None:
            write_table(result.curve.table(), outputs.stage(curve))
        if plot is not None:
            from picksort.picking.plots.curves import draw_curves  # Matplotlib is slow to load.

            name = "picks" if isinstance(picks, pd.DataFrame) else Path(picks).name
            draw_curves({name: result.curve}, outputs.stage(plot))
    return result


def _with_common_names(picks: Picks, truth: Picks) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables, with each image under one name, whether or not its file is there."""
    picked = read_picks(picks, must_match=False, weak=True)
    true = read_picks(truth, picked["image"].unique(), must_match=False)
    if not set(picked["image"]) <= set(true["image"]):
        picked = read_picks(picks, true["image"].unique(), must_match=False, weak=True)
    if not set(picked["image"]) & set(true["image"]):  # Perhaps two copies of the same images.
        index = NameIndex(picked["image"].unique())
        true["image"] = true["image"].map({name: index.find(name) or name for name in true["image"].unique()})
    return without_junk(picked), without_junk(true)


def _recorded_pixel_size(image: str) -> float | None:
    try:
        return read_image(image).pixel_size
    except BadImageError:
        return None
