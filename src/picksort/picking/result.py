"""What ``pick`` gives."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from picksort.core.notes import Skipped
from picksort.core.reference import Ref, refs_to_table
from picksort.execution.runner import Runner
from picksort.picking.apply import ImagePicks, picks_table
from picksort.picking.methods.model import PickingModel
from picksort.picking.notes import image_notes, model_notes
from picksort.picking.plots.preview import SCORE_BINS, Shown, picks_figure
from picksort.picking.train import Trained
from picksort.picking.tune import Tuning
from picksort.plotting.notebook import as_html

PREVIEWS = 3
"""How many images the preview shows."""


class PickResult(pd.DataFrame):
    """The picks, as a DataFrame that also knows how they came about. Whatever is derived from it is a plain one.

    The columns are ``image``; ``x``, the column, and ``y``, the stored row, in that image's pixels from 0;
    ``score``, from 0 to 1; and the ``diameter`` in those pixels and the ``contrast``, which ``extract`` needs.
    Planes of one file also have ``series``, ``t`` or ``z``. A notebook shows the table
    below the preview.

    Attributes
    ----------
    model
        The model that picked, which ``pick`` takes as its ``model``.
    images
        The images that were picked, those with no pick included.
    counts
        A table with a row for each image: its ``picks`` that reach the threshold, their ``diameter`` in its
        pixels, the share that is ``masked``, and its ``flags``: ``noise``, ``masked``, ``unlike`` or ``skipped``.
    notes, skipped
        Sentences on what was skipped, assumed or doubted; and the images that could not be used.
    tuning
        With ``tune``, the window sizes that were tried.
    figure
        A function that draws the preview: a few images, a close-up, a gallery of picks, and the scores.
    attrs
        The ``figures()``, and under ``skipped`` the reason for each image. Derived tables keep them.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(200, 280), diameter=20, snr=1.0))
    >>> picks = picksort.pick(micrograph.pixels, diameter=20, method="blob")
    >>> picks.figures()["threshold"], picks.skipped
    (0.5, [])
    >>> list(picks.counts.columns)
    ['image', 'picks', 'diameter', 'masked', 'flags']
    """

    _metadata = ["model", "images", "counts", "notes", "skipped", "tuning", "figure"]  # noqa: RUF012
    model: PickingModel
    images: list[Ref]
    counts: pd.DataFrame
    notes: list[str]
    skipped: list[Skipped]
    tuning: Tuning | None
    figure: Callable[[], Figure]

    @classmethod
    def of(cls, found: Mapping[Ref, ImagePicks], trained: Trained, runner: Runner) -> "PickResult":
        """The result of a finished job."""
        picks, model = cls(picks_table(found, trained.model.contrast)), trained.model
        picks.model, picks.tuning, picks.figure = model, trained.tuning, preview(found, trained)
        picks.counts = counts_table(found, model.threshold, runner.skipped)
        picks.images, picks.skipped = list(found), runner.skipped
        picks.notes = runner.notes(trained.notes, model_notes(model), image_notes(found))
        settings = ("method", "diameter", "contrast", "threshold", "margin", "spacing")
        picks.attrs = {
            "picks": len(picks),
            "images": len(found),
            **{name: getattr(model, name) for name in settings},
            "other_diameter": trained.other_diameter,
            "masked": float(np.mean([own.masked for own in found.values()] or [0])),
            "examples_found": model.reliability and model.reliability.found,
            "false_share": model.reliability and model.reliability.false,
            "rounds": trained.rounds,
            "resumed": runner.resumed,
            **(trained.tuning.figures() if trained.tuning else {}),
            "skipped": {item.ref.image: item.reason for item in runner.skipped},
        }
        return picks

    def figures(self) -> dict[str, Any]:
        """The counts, and the settings that were used.

        ``other_diameter`` is a second plausible size, or None. ``masked`` is the mean share of an image that is
        unlike the examples' ground. ``examples_found`` is the share of the examples that were found by pickers
        that had not seen them, and ``false_share`` about that of the picks which are noise. ``resumed``
        counts images done by an earlier run.
        """
        return {str(name): value for name, value in self.attrs.items() if name != "skipped"}

    def __reduce__(self) -> tuple[Any, ...]:
        return pd.DataFrame, (pd.DataFrame(self),)

    def _repr_html_(self) -> str:
        return as_html([self.figure(), self])


def counts_table(
    found: Mapping[Ref, ImagePicks], threshold: float, skipped: Sequence[Skipped]
) -> pd.DataFrame:
    """``PickResult.counts``. The images that were skipped come last, with no figures."""
    rows: list[tuple[object, ...]] = [
        ((own.scores >= threshold).sum(), round(own.diameter, 2), round(own.masked, 4), " ".join(own.flags))
        for own in found.values()
    ]
    unused = dict.fromkeys(item.ref for item in skipped if item.ref not in found)
    rows += [(None, np.nan, np.nan, "skipped")] * len(unused)
    figures = pd.DataFrame(rows, columns=["picks", "diameter", "masked", "flags"]).astype({"picks": "Int64"})
    return refs_to_table([*found, *unused]).join(figures)


def preview(found: Mapping[Ref, ImagePicks], trained: Trained) -> Callable[[], Figure]:
    """A function that draws a job's preview. It holds on to no more of the picks than it shows."""
    model, images = trained.model, []
    for number, (ref, own) in enumerate(found.items()):
        if own.sample is not None:
            other = trained.other_diameter and trained.other_diameter * own.diameter / model.diameter
            picks, other_xy = own.above(model.threshold).xy, None if number else trained.other_xy
            images.append(Shown(str(ref), own.sample, picks, own.diameter, other, other_xy))
    counts = sum((own.histogram for own in found.values()), np.zeros(len(SCORE_BINS) - 1))
    return partial(picks_figure, images[:PREVIEWS], counts, model.threshold)
