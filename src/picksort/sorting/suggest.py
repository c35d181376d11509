"""``suggest``: the objects to label next, more like some examples, or an audit sample."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import NoUsableImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.execution.runner import Runner
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import AUDIT, Labels
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.sorting.collection import Collection, collect
from picksort.sorting.features import Features
from picksort.sorting.methods.sampling import UNLABELLED
from picksort.sorting.methods.selection import of_one_kind
from picksort.sorting.objects import open_objects, with_labels
from picksort.sorting.targets import PICTURES, TABLES, check_targets

_MOST_SHOWN = 240


@dataclass(frozen=True)
class Suggested(Drawn):
    """What ``suggest`` gives."""

    table: pd.DataFrame
    """The objects' references, best first, with an empty ``label``; an audit sample also has ``role``."""
    kind: str
    """``useful``, ``like`` or ``audit``."""
    like: str | None
    """The class whose look-alikes these are."""
    notes: list[str]
    skipped: list[Skipped]

    def figures(self) -> dict[str, Any]:
        """The figures, for JSON."""
        return {"count": len(self.table), "kind": self.kind, "like": self.like}

    def views(self) -> list[pd.DataFrame]:
        """What a notebook shows."""
        return [self.table]


def suggest(
    images: Images,
    labels: Labels | None = None,
    *,
    count: int = 20,
    audit: bool = False,
    like: str | None = None,
    method: str = "kernel",
    out: PathLike | None = None,
    picture: PathLike | None = None,
    overwrite: bool = False,
    features: Features | None = None,
    picks: Picks | None = None,
    box: Size | None = None,
    window: Size | None = None,
    stride: Size | None = None,
    pixel_size: float | None = None,
    weights: PathLike | None = None,
    cache: bool = True,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> Suggested:
    """Choose unlabelled objects for the user to label.

    Parameters
    ----------
    audit
        Draw a random sample, whose labels will measure the sorting and never train it.
    like
        Rank the look-alikes of this class. That is also done when all the labels are of one class and their
        images resemble each other.
    method
        With ``carta``, look-alikes are judged on the features that the genetic search chooses.
    picture
        Where to draw the objects, numbered in the table's order.
    features, picks, box, window, stride, pixel_size, weights, cache, device
        As for ``features``.

    Returns
    -------
    Suggested

    Examples
    --------
    >>> import picksort
    >>> images, _ = picksort.simulate_cells(20, size=32)
    >>> picksort.suggest(list(images), count=5, features="basics").table.shape
    (5, 2)
    """
    if count < 1:
        raise PicksortError(f"`count` must be at least 1, not {count}.")
    if audit and like is not None:
        raise PicksortError("An audit sample is random, so `audit` does not go with `like`.")
    with Outputs(overwrite) as outputs:
        check_targets(outputs, TABLES, out)
        check_targets(outputs, PICTURES, picture)
        objects = with_labels(open_objects(images, picks, box, window, stride, pixel_size), labels)
        if audit:
            runner = Runner(objects, progress)
            chosen = _readable(runner, objects.draw_audit(objects.labelling, seed), count)
            notes, skipped = runner.notes(), runner.skipped
        else:
            collection = collect(objects, method, features, weights, cache, device, seed, progress)
            objects, notes, skipped = collection.objects, collection.notes, collection.skipped
            like = _single_kind(collection) if like is None else like
            chosen = _choose(collection, count, like, method, progress)
        table = objects.table(chosen).assign(label="")
        table = table.assign(role=AUDIT) if audit else table
        if out is not None:
            write_table(table, outputs.stage(out))
        if picture is not None and len(chosen):
            from picksort.plotting.style import save_figure
            from picksort.sorting.pictures import thumbnails
            from picksort.sorting.plots.classes import numbered_figure

            save_figure(numbered_figure(thumbnails(objects, chosen[:_MOST_SHOWN])), outputs.stage(picture))
    return Suggested(table, "audit" if audit else "useful" if like is None else "like", like, notes, skipped)


def _readable(runner: Runner, order: np.ndarray, count: int) -> np.ndarray:
    """The first objects in an order that can be read. Few others are opened."""
    refs, chosen = runner.images.refs, list[int]()
    while len(chosen) < count and len(order):
        batch, order = np.split(order, [max(count - len(chosen), 32)])
        with suppress(NoUsableImageError):  # Other batches may have some.
            in_turn = [refs[at] for at in np.sort(batch)]
            readable = dict(runner.run(lambda *_: True, "Reading images", in_turn))
            chosen += [at for at in batch if refs[at] in readable]
    if runner.skipped and not chosen:
        raise NoUsableImageError(f"No image could be used. {some_of(runner.skipped)}.")
    return np.array(chosen[:count], int)


def _single_kind(collection: Collection) -> str | None:
    """The class to find more of, if the labels are the user's own choice of similar images of one class.

    Where they are answers to our first suggestions, the other classes are still to be found.
    """
    labelling = collection.objects.labelling
    examples = np.flatnonzero(labelling.classes != UNLABELLED)
    if len(labelling.learnt) != 1 or not of_one_kind(collection.points, examples):
        return None
    first = collection.suggest(labelling.without(np.ones(len(collection), bool)), min(2, len(examples)))
    return None if np.isin(first, examples).all() else labelling.names[labelling.learnt[0]]


def _choose(
    collection: Collection, count: int, like: str | None, method: str, progress: Progress
) -> np.ndarray:
    labelling = collection.objects.labelling
    if like is None:
        return collection.suggest(labelling, count, collection.train_if_possible(labelling, method, progress))
    searching = method == "carta" and like in labelling.names
    columns = collection.chosen(collection.search(labelling).run(progress)) if searching else None
    return collection.more_like(labelling, like, count, columns)
