"""The user's examples: read, sorted into particles and junk, and checked against their images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.reference import Ref, by_plane
from picksort.core.wording import counted
from picksort.execution.runner import Runner
from picksort.imaging.peaks import spread_out
from picksort.io.image_set import ImageSet
from picksort.io.picks import Picks, is_junk, read_picks

Examples = Picks | np.ndarray
"""A file or table of picks; for a single image, also an ``(n, 2)`` array of ``(x, y)``."""

FEWEST = 3
MOST = 2000
"""Of more examples than this, or more junk, a random sample is used."""


@dataclass(frozen=True)
class Marks:
    """What the user marked on one image, as ``(n, 2)`` ``(y, x)`` in its own pixels."""

    examples: np.ndarray
    junk: np.ndarray

    def check_inside(self, ref: Ref, shape: tuple[int, ...]) -> None:
        """Refuse marks that lie outside an image of this ``(..., h, w)`` shape."""
        marks, (height, width) = np.concatenate([self.examples, self.junk]), shape[-2:]
        outside = ((marks < -1) | (marks > [height, width])).any(axis=1)
        if outside.any():
            y, x = marks[outside.argmax()]
            raise PicksortError(
                f"{outside.sum()} of the examples lie outside {ref}, which is {width} x {height} px: one is at "
                f"x {x:g}, y {y:g}. Were they clicked at another binning, or are x and y swapped?"
            )


NO_MARKS = Marks(np.empty((0, 2)), np.empty((0, 2)))


def read_examples(source: Examples | None, images: ImageSet) -> pd.DataFrame | None:
    """The examples, if there are any, as a table of picks whose images are all known."""
    if source is None:
        return None
    if isinstance(source, np.ndarray | list):
        xy = np.asarray(source)
        if xy.ndim != 2 or xy.shape[1] != 2:
            raise PicksortError(
                f"`examples` as an array are (n, 2) values of x and y, not of shape {xy.shape}."
            )
        source = pd.DataFrame(xy, columns=["x", "y"])
    if isinstance(source, pd.DataFrame) and "image" not in source.rename(columns=lambda c: str(c).lower()):
        if len(images.refs) > 1:
            raise PicksortError("With several images, the examples need a column 'image' that says which.")
        source = source.assign(image=images.refs[0].image)
    return read_picks(source, images.names)


def sort_marks(table: pd.DataFrame | None, seed: int) -> dict[Ref, Marks]:
    """Each image's examples and junk, in an order that does not depend on the table's. Doubles count once."""
    if table is None:
        return {}
    table = table.assign(junk=is_junk(table)).round({"x": 4, "y": 4}).sort_values(["image", "y", "x"])
    shuffled = np.random.default_rng(seed).permutation(len(table))
    table = table[pd.Series(shuffled, table.index).groupby(table["junk"]).rank() <= MOST]
    marks = {}
    for ref, rows in by_plane(table).items():
        examples, junk = (
            rows.loc[rows["junk"] == flag, ["y", "x"]].to_numpy(float) for flag in (False, True)
        )
        marks[ref] = Marks(examples[spread_out(examples, 0.5)], junk)
    check_enough(sum(len(own.examples) for own in marks.values()))
    return marks


def examples_notes(table: pd.DataFrame | None, runner: Runner) -> list[str]:
    """Sentences on the examples that were not used, and on those that lie on other images than the runner's."""
    if table is None:
        return []
    counts, notes = {ref: len(rows) for ref, rows in by_plane(table).items()}, []
    bad, known = {item.ref for item in runner.skipped}, set(runner.images.names)
    unused = [ref for ref in counts if ref in bad]
    elsewhere = [ref for ref in counts if ref not in bad and ref.image not in known]
    for refs, what in ((unused, "that could not be used"), (elsewhere, "that were only learnt from")):
        if refs:
            share = f"{sum(counts[ref] for ref in refs):,} of the {len(table):,} examples"
            notes.append(f"{share} are on {counted(len(refs), 'image')} {what}: {some_of(refs)}.")
    if (most := is_junk(table).value_counts().max()) > MOST:
        notes.append(f"Of {most:,} marks of one kind, a random {MOST:,} were learnt from.")
    return notes


def check_enough(count: int, skipped: Sequence[object] = ()) -> None:
    """Refuse to learn from too few examples. ``skipped`` are the unusable images that held others."""
    if count < FEWEST:
        why = f" Their images could not all be used: {some_of(skipped)}." if skipped else ""
        raise PicksortError(
            f"Too few examples: {count}, junk not counted. Mark at least {FEWEST} particles; about 20 is good.{why}"
        )
