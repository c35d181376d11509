"""``evaluate``: picks against the truth. It loads no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.scoring import Curve, score_picks
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.core.wording import counted
from picksort.io.images import read_image
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.io.resolver import Resolver
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn


@dataclass(frozen=True)
class Evaluation(Drawn):
    """How well a set of picks agrees with the truth. A notebook shows its curve and its ``figures()``.

    Attributes
    ----------
    curve
        The precision-recall curve. Its ``table()`` has a row for each score.
    threshold
        The score from which picks count towards precision, recall and F1; None counts them all.
    images
        How many images either table names.
    unannotated, unpicked
        The picked images with no true particle, and the annotated images with no pick.
    notes
        Sentences on those images, and on what else bears on the figures.

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> truth = pd.DataFrame({"image": ["a", "b"], "x": [10, 10], "y": [10, 10]})
    >>> picksort.evaluate(truth.head(1), truth, diameter=8).unpicked
    ['b']
    """

    curve: Curve
    threshold: float | None
    images: int
    unannotated: list[str]
    unpicked: list[str]
    notes: list[str]
    skipped: Sequence[Skipped] = ()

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

    Parameters
    ----------
    picks, truth
        Each has ``image``, ``x`` and ``y``; the picks may have a ``score``. The truth must hold every particle
        of the picked images.
    diameter
        The particles' width in pixels, or in Å as ``"180A"``, which follows each image's pixel size.
    threshold
        The score at which to take precision, recall and F1. By default all picks count.
    pixel_size
        In Å, in place of the images' own.
    plot, curve, overwrite
        A picture of the precision-recall curve to write, and a CSV table of it; and whether they may replace
        files that picksort did not write.

    Returns
    -------
    Evaluation
        Its ``figures()`` are the average precision, precision, recall and F1.

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> truth = pd.DataFrame({"image": "a", "x": [10, 50], "y": [10, 10]})
    >>> picks = pd.DataFrame({"image": "a", "x": [11, 30], "y": [10, 10], "score": [0.9, 0.6]})
    >>> figures = picksort.evaluate(picks, truth, diameter=8).figures()
    >>> figures["precision"], figures["recall"], figures["average_precision"]
    (0.5, 0.5, 0.5)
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
    unannotated, unpicked = sorted(picked_images - true_images), sorted(true_images - picked_images)
    notes = [
        *_lone_rows(picked, unannotated, "picks", "that the truth does not name, and count as false"),
        *_lone_rows(true, unpicked, "true particles", "with no picks, and count as missed"),
    ]
    if in_angstroms(diameter) and pixel_size is None:
        scales = {image: to_pixels(diameter, _recorded_pixel_size(image)) for image in true_images}
        scored = score_picks(_in_diameters(picked, scales), _in_diameters(true, scales), 1.0)
    else:
        scored = score_picks(picked, true, to_pixels(diameter, pixel_size))
    if threshold is not None and scored.scores is None:
        notes.append("The picks have no scores, so the threshold leaves none of them out.")
    result = Evaluation(scored, threshold, len(picked_images | true_images), unannotated, unpicked, notes)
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
        find = Resolver(picked["image"].unique()).namesake
        true["image"] = true["image"].map({name: find(name) or name for name in true["image"].unique()})
    return without_junk(picked), without_junk(true)


def _lone_rows(table: pd.DataFrame, images: list[str], what: str, why: str) -> list[str]:
    """A sentence on a table's rows in those images that the other table lacks."""
    share = f"{table['image'].isin(images).sum():,} of the {len(table):,} {what}"
    names = some_of(Path(image).name for image in images)
    return [f"{share} are on {counted(len(images), 'image')} {why}: {names}."] if images else []


def _in_diameters(table: pd.DataFrame, diameters: dict[str, float]) -> pd.DataFrame:
    """Places over their own image's diameter. An image that has none holds no true particle to match."""
    scale = table["image"].map(diameters).fillna(1.0).astype(float)
    return table.assign(x=table["x"] / scale, y=table["y"] / scale)


def _recorded_pixel_size(image: str) -> float | None:
    try:
        return read_image(image).pixel_size
    except BadImageError:
        return None
