"""What ``pick`` gives."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from picksort.core.notes import Skipped
from picksort.core.reference import Ref
from picksort.execution.runner import Runner
from picksort.picking.apply import ImagePicks, picks_table
from picksort.picking.methods.model import PickingModel
from picksort.picking.notes import image_notes, model_notes
from picksort.picking.plots.picks import SCORE_BINS, Panel, picks_figure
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
    notes, skipped
        Sentences on what was skipped, assumed or doubted; and the images that could not be used.
    tuning
        With ``tune``, the window sizes that were tried.
    figure
        A function that draws the preview: the picks on a few images, and the histogram of scores.
    attrs
        The ``figures()``, and under ``skipped`` the reason for each image. Derived tables keep them.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(200, 280), diameter=20, snr=1.0))
    >>> picks = picksort.pick(micrograph.pixels, diameter=20, method="blob")
    >>> picks.figures()["threshold"], picks.skipped
    (0.5, [])
    """

    _metadata = ["model", "images", "notes", "skipped", "tuning", "figure"]  # noqa: RUF012
    model: PickingModel
    images: list[Ref]
    notes: list[str]
    skipped: list[Skipped]
    tuning: Tuning | None
    figure: Callable[[], Figure]

    @classmethod
    def of(cls, found: Mapping[Ref, ImagePicks], trained: Trained, runner: Runner) -> "PickResult":
        """The result of a finished job."""
        picks, model = cls(picks_table(found, trained.model.contrast)), trained.model
        picks.model, picks.tuning, picks.figure = model, trained.tuning, preview(found, model.threshold)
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


def preview(found: Mapping[Ref, ImagePicks], threshold: float) -> Callable[[], Figure]:
    """A function that draws a job's preview. It holds on to no more of the picks than it shows."""
    panels = [
        Panel(str(ref), *own.thumbnail, own.above(threshold).xy, own.diameter)
        for ref, own in found.items()
        if own.thumbnail is not None
    ]
    counts = sum((own.histogram for own in found.values()), np.zeros(len(SCORE_BINS) - 1))
    return partial(picks_figure, panels[:PREVIEWS], counts, threshold)
