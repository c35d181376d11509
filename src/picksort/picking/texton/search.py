"""The search for the sizes of N and C that do best on fully annotated images."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from picksort.core.scoring import score_picks
from picksort.picking.margin import edge_distance
from picksort.picking.picker import Lesson, Marked
from picksort.picking.scan import map_peaks
from picksort.picking.texton.picker import TextonPicker
from picksort.picking.texton.windows import Windows

NEIGHBOURHOODS = (0.6, 0.8, 1.0, 1.15, 1.3)
CROWNS = (1.5, 1.75, 2.0, 2.5, 3.0)


def search_windows(
    picker: TextonPicker, lesson: Lesson, annotated: list[Marked], margin: float, spacing: float
) -> dict[Windows, float]:
    """The average precision of a fitted picker's SVM, retrained on its lesson, with each pair of sizes.

    The ``examples`` of the ``annotated`` images are all their particles. Particles and peaks within ``margin``
    diameters of the edge do not count. Peaks are ``spacing`` diameters apart.
    """
    textures = [picker.texture(marked.image) for marked in annotated]
    border = margin * picker.diameter
    truth = _table(
        annotated, [(marked.examples, np.ones(len(marked.examples))) for marked in annotated], border
    )
    precisions: dict[Windows, float] = {}
    for neighbourhood, crown in product(NEIGHBOURHOODS, CROWNS):
        trial = picker.retrained(lesson, replace(picker.windows, neighbourhood=neighbourhood, crown=crown))
        peaks = [map_peaks(trial, trial.score_labels(own.under(trial.zones)), spacing) for own in textures]
        curve = score_picks(_table(annotated, peaks, border), truth, picker.diameter)
        precisions[trial.windows] = curve.average_precision or 0.0
        lesson.progress("Tuning", len(precisions), len(NEIGHBOURHOODS) * len(CROWNS))
    return precisions


def _table(images: list[Marked], found: list[tuple[np.ndarray, np.ndarray]], border: float) -> pd.DataFrame:
    """Each image's ``(y, x)`` positions and their scores, without those near the edge."""
    tables = []
    for index, (marked, (positions, scores)) in enumerate(zip(images, found, strict=True)):
        table = pd.DataFrame(positions, columns=["y", "x"]).assign(image=index, score=scores)
        tables.append(table[edge_distance(positions, marked.image.shape) >= border])
    return pd.concat(tables)
