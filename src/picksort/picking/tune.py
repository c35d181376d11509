"""What ``pick --tune`` does: choose TextonSVM's window sizes on fully annotated images."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref, by_plane
from picksort.core.wording import counted
from picksort.imaging.resample import to_shrunk
from picksort.io.images import Image
from picksort.io.picks import Picks, without_junk
from picksort.picking.apply import diameter_in
from picksort.picking.examples import Marks, read_examples
from picksort.picking.lesson import LessonReader
from picksort.picking.methods.excerpts import TRAINING_AREA
from picksort.picking.methods.picker import Lesson, Marked
from picksort.picking.methods.preparation import with_channels, working_image
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.picking.methods.texton.search import best_windows, search_windows
from picksort.picking.methods.texton.windows import Windows
from picksort.picking.plots.stages import tuning_figure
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
            f"N {self.chosen.neighbourhood:g} and C {self.chosen.crown:g} diameters (tuned on "
            f"{counted(self.images, 'image')}: average precision {self.precisions[self.chosen]:.3f}, {gain})"
        )

    def draw(self, path: Path) -> None:
        """Save the plot of all the trials."""
        save_figure(tuning_figure(self.table(), self.chosen.neighbourhood, self.chosen.crown), path)


def tune_windows(reader: LessonReader, lesson: Lesson, truth: Picks, margin: float, spacing: float) -> Tuning:
    """Give a picker the windows that best find the ``truth``: all particles of the images that it names."""
    picker, table = reader.picker, read_examples(truth, reader.runner.images)
    assert isinstance(picker, TextonPicker) and table is not None
    annotated = _read_annotated(reader, without_junk(table), len(lesson.images[0].image))
    lesson = replace(lesson, images=annotated)
    precisions = search_windows(picker, lesson, margin, spacing)
    if not any(precisions.values()):
        raise PicksortError(
            "No window size finds any particle of the truth for `tune`. Is it for these images?"
        )
    picker.windows = best_windows(precisions, lesson.count)
    return Tuning(precisions, picker.windows, len(annotated))


def _read_annotated(reader: LessonReader, truth: pd.DataFrame, channels: int) -> list[Marked]:
    """The truth's first images at the working scale, until they are enough."""
    if truth.empty:
        raise PicksortError("The truth for `tune` holds no particles.")
    truth = truth.drop_duplicates([name for name in truth if name != "score"]).sort_values(["y", "x"])
    places = {ref: rows[["y", "x"]].to_numpy(float) for ref, rows in by_plane(truth).items()}
    picker, nothing = reader.picker, np.empty((0, 2))

    def read(ref: Ref, image: Image) -> Marked:
        Marks(places[ref], nothing).check_inside(ref, image.pixels.shape)
        diameter = diameter_in(image, reader.size, picker, reader.pixel_size)
        working = with_channels(working_image(picker, image.pixels, diameter), channels)
        return Marked(working, to_shrunk(places[ref], diameter / picker.diameter), nothing)

    annotated, area = [], 0
    for _, marked in reader.runner.run(
        read, "Reading the truth", sorted(places, key=lambda ref: (ref.image, str(ref)))
    ):
        annotated.append(marked)
        area += marked.image[0].numel()
        if area >= _MOST_AREA:
            break
    return annotated
