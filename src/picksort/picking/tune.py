"""What ``pick --tune`` does: choose TextonSVM's window sizes on fully annotated images."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref, by_plane
from picksort.execution.runner import Runner
from picksort.imaging.resample import to_shrunk
from picksort.io.images import Image
from picksort.io.picks import Picks, without_junk
from picksort.picking.examples import Marks, read_examples
from picksort.picking.methods.excerpts import TRAINING_AREA
from picksort.picking.methods.model import with_channels, working_image
from picksort.picking.methods.picker import Marked
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.picking.methods.texton.search import best_windows, search_windows
from picksort.picking.methods.texton.windows import Windows
from picksort.picking.plots.stages import tuning_figure
from picksort.picking.train import Course, diameter_in_pixels
from picksort.plotting.style import save_figure

_MOST_AREA = TRAINING_AREA // 2


@dataclass(frozen=True)
class Tuning:
    """The outcome of a search."""

    precisions: dict[Windows, float]
    """The average precision of each pair of sizes."""
    chosen: Windows
    images: int
    """The annotated images that were used."""

    def table(self) -> pd.DataFrame:
        """``neighbourhood`` and ``crown``, in diameters, and their ``average_precision``."""
        rows = [(tried.neighbourhood, tried.crown, value) for tried, value in self.precisions.items()]
        return pd.DataFrame(rows, columns=["neighbourhood", "crown", "average_precision"])

    def figures(self) -> dict[str, Any]:
        """The chosen sizes, and all that were tried."""
        sizes = {"neighbourhood": self.chosen.neighbourhood, "crown": self.chosen.crown}
        return sizes | {"tuning": self.table().to_dict("records")}

    def summary(self) -> str:
        """One line for the user."""
        untuned = self.precisions[Windows()]
        gain = (
            "no other sizes did clearly better"
            if self.chosen == Windows()
            else f"against {untuned:.3f} untuned"
        )
        return (
            f"N {self.chosen.neighbourhood:g} and C {self.chosen.crown:g} diameters (tuned on {self.images} "
            f"image(s): average precision {self.precisions[self.chosen]:.3f}, {gain})"
        )

    def draw(self, path: Path) -> None:
        """Save the plot of all the trials."""
        save_figure(tuning_figure(self.table(), self.chosen.neighbourhood, self.chosen.crown), path)


def check_tuning(truth: Picks | None, method: str | None, model: object) -> None:
    """Refuse ``--tune`` where it would have no effect."""
    if truth is not None and model is not None:
        raise PicksortError("--tune trains a new model. Leave out --model.")
    if truth is not None and method != "texton":
        raise PicksortError("--tune chooses the windows of TextonSVM. Add --method texton.")


def tune_windows(course: Course, truth: Picks, runner: Runner, spacing: float | None = None) -> Tuning:
    """Give the course's picker the windows that best find the ``truth``: all particles of the images it names."""
    picker = course.picker
    assert isinstance(picker, TextonPicker)
    annotated = _read_annotated(course, without_junk(read_examples(truth, runner.images)), runner)
    lesson = replace(course.lesson, images=annotated)
    precisions = search_windows(picker, lesson, course.margin, spacing or picker.spacing)
    if not any(precisions.values()):
        raise PicksortError(
            "No window size finds any particle of the truth for --tune. Is it for these images?"
        )
    picker.windows = best_windows(precisions, lesson.count)
    return Tuning(precisions, picker.windows, len(annotated))


def _read_annotated(course: Course, truth: pd.DataFrame, runner: Runner) -> list[Marked]:
    """The truth's first images at the working scale, until they are enough."""
    if truth.empty:
        raise PicksortError("The truth for --tune holds no particles.")
    truth = truth.drop_duplicates([name for name in truth if name != "score"]).sort_values(["y", "x"])
    places = {ref: rows[["y", "x"]].to_numpy(float) for ref, rows in by_plane(truth).items()}
    channels, nothing = len(course.lesson.images[0].image), np.empty((0, 2))

    def read(ref: Ref, image: Image) -> Marked:
        Marks(places[ref], nothing).check_inside(ref, image.pixels.shape)
        diameter = diameter_in_pixels(course.size, image.pixel_size)
        working = with_channels(working_image(course.picker, image.pixels, diameter), channels)
        return Marked(working, to_shrunk(places[ref], diameter / course.picker.diameter), nothing)

    annotated, area = [], 0
    for _, marked in runner.map(
        read, "Reading the truth", sorted(places, key=lambda ref: (ref.image, str(ref)))
    ):
        annotated.append(marked)
        area += marked.image[0].numel()
        if area >= _MOST_AREA:
            break
    return annotated
