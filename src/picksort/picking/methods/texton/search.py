"""The search for the sizes of N and C that do best on fully annotated images.

Each pair of sizes learns from one half of every image and is scored on the other, then the other way round.
Scored on its own examples, the widest crown would win by remembering their neighbours.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import silent
from picksort.core.scoring import score_picks
from picksort.picking.methods.margin import edge_distance
from picksort.picking.methods.picker import Lesson, Marked
from picksort.picking.methods.scan import map_peaks
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.picking.methods.texton.windows import Windows

NEIGHBOURHOODS = (0.6, 0.8, 1.0, 1.15, 1.3)
CROWNS = (1.5, 1.75, 2.0, 2.5, 3.0)

_CHANCE = 0.5
"""About how much the best of the trials gains by luck, times the square root of the number of particles."""
_FEWEST, _MOST = 5, 100
"""The particles that a half must hold, and those that it teaches with."""


def search_windows(
    picker: TextonPicker, annotated: Lesson, margin: float, spacing: float
) -> dict[Windows, float]:
    """The cross-validated average precision of each pair of sizes.

    The lesson's ``examples`` are all the particles of its images. Particles and peaks within ``margin``
    diameters of an edge do not count. Peaks are ``spacing`` diameters apart.
    """
    grid = [replace(picker.windows, neighbourhood=n, crown=c) for n, c in product(NEIGHBOURHOODS, CROWNS)]
    halves = [
        replace(annotated, images=list(own)) for own in zip(*map(_halved, annotated.images), strict=True)
    ]
    if min(half.count for half in halves) < _FEWEST:
        raise PicksortError(
            f"Too few particles to tune on: {annotated.count}. Mark all of them in at least one image, with "
            f"{_FEWEST} or more in its left half and in its right."
        )
    precisions: list[float] = []
    for taught, tested in (halves, halves[::-1]):
        for precision in _trials(copy.copy(picker), taught, tested.images, grid, margin, spacing):
            precisions.append(precision)
            annotated.progress("Tuning", len(precisions), 2 * len(grid))
    return dict(zip(grid, np.reshape(precisions, (2, -1)).mean(axis=0).tolist(), strict=True))


def best_windows(precisions: dict[Windows, float], particles: int) -> Windows:
    """The best trial, if it beats the default by more than chance would on so many particles; else the default."""
    best = max(precisions, key=precisions.__getitem__)
    return best if precisions[best] - precisions[Windows()] > _CHANCE / particles**0.5 else Windows()


def _halved(marked: Marked) -> tuple[Marked, Marked]:
    middle = marked.image.shape[2] // 2
    left = marked.examples[:, 1] < middle - 0.5
    return (
        replace(marked, image=marked.image[..., :middle], examples=marked.examples[left]),
        replace(marked, image=marked.image[..., middle:], examples=marked.examples[~left] - [0, middle]),
    )


def _trials(
    picker: TextonPicker,
    taught: Lesson,
    tested: list[Marked],
    grid: list[Windows],
    margin: float,
    spacing: float,
) -> Iterator[float]:
    """The average precision on the ``tested`` images with each of the windows. All share one codebook."""
    taught = taught.only(np.random.default_rng(taught.seed).permutation(taught.count) < _MOST)
    picker.fit(replace(taught, progress=silent))
    textures, border = [picker.texture(marked.image) for marked in tested], margin * picker.diameter
    truth = _table(tested, [(marked.examples, np.ones(len(marked.examples))) for marked in tested], border)
    for windows in grid:
        trial = picker.retrained(taught, windows)
        peaks = [map_peaks(trial, trial.score_labels(own.under(trial.zones)), spacing) for own in textures]
        yield score_picks(_table(tested, peaks, border), truth, picker.diameter).average_precision or 0.0


def _table(images: list[Marked], found: list[tuple[np.ndarray, np.ndarray]], border: float) -> pd.DataFrame:
    """Each image's ``(y, x)`` positions and their scores, without those near the edge."""
    tables = []
    for index, (marked, (positions, scores)) in enumerate(zip(images, found, strict=True)):
        table = pd.DataFrame(positions, columns=["y", "x"]).assign(image=index, score=scores)
        tables.append(table[edge_distance(positions, marked.image.shape) >= border])
    return pd.concat(tables)
