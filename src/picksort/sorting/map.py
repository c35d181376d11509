"""``map``: lay the objects out by likeness, and draw them as tiles and as pie charts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from picksort.core.choices import check_choice
from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import Labels, Table
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.plotting.style import save_figure
from picksort.sorting.collection import Collection, collect
from picksort.sorting.features import Features
from picksort.sorting.labels import in_order
from picksort.sorting.metadata import column
from picksort.sorting.methods.search import FeatureSearch
from picksort.sorting.methods.som import Layout
from picksort.sorting.objects import Objects, open_objects, with_labels
from picksort.sorting.pictures import thumbnails
from picksort.sorting.plots.maps import Pies, Tiles, map_figure
from picksort.sorting.targets import PICTURES, TABLES, check_targets

KINDS = ("auto", "tiles", "pies", "both")
MOST_SIDE = 40
_MOST_COLOURS = 16


@dataclass(frozen=True)
class Mapped(Drawn):
    """What ``map_images`` gives."""

    table: pd.DataFrame
    """Each object's reference, its ``row`` and ``column`` from 0, and whether it is the one ``shown`` there."""
    layout: Layout
    figure: Figure
    chosen: list[str]
    """The features that the genetic search chose, if it ran."""
    fitness: list[float]
    """Its best fitness after each generation."""
    notes: list[str]
    skipped: list[Skipped]

    def figures(self) -> dict[str, Any]:
        """The figures, for JSON."""
        grid = list(self.layout.grid)
        return {"objects": len(self.table), "grid": grid, "features": self.chosen, "fitness": self.fitness}

    def views(self) -> list[Figure]:
        """What a notebook shows."""
        return [self.figure]


def map_images(
    images: Images,
    labels: Labels | None = None,
    *,
    method: str = "kernel",
    size: int | None = None,
    metadata: Table | None = None,
    colour: str | None = None,
    kind: str = "auto",
    out: PathLike | None = None,
    table: PathLike | None = None,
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
) -> Mapped:
    """Lay objects out on a self-organising map.

    Parameters
    ----------
    labels
        Any labels. They colour the map, and rearrange it so that each class lies together.
    method
        With ``carta``, the map is made on the features that the genetic search chooses for the labels.
    size
        Nodes along each side.
    metadata, colour
        A table with ``image``, and its column to colour the pies by, in place of the labels.
    kind
        ``tiles``, ``pies`` or ``both``. ``auto`` adds the pies when there is something to colour them by.
    out, table
        Where to write the picture, and each object's node.
    features, picks, box, window, stride, pixel_size, weights, cache, device
        As for ``features``.

    Returns
    -------
    Mapped

    Examples
    --------
    >>> import picksort
    >>> images, _ = picksort.simulate_cells(20, size=32)
    >>> picksort.map_images(list(images), size=3, features="basics").layout.grid
    (3, 3)
    """
    check_choice("kind of map", kind, KINDS)
    if size is not None and not 1 <= size <= MOST_SIDE:
        raise PicksortError(f"The map's `size` must be from 1 to {MOST_SIDE} nodes, not {size}.")
    with Outputs(overwrite) as outputs:
        check_targets(outputs, PICTURES, out)
        check_targets(outputs, TABLES, table)
        objects = with_labels(open_objects(images, picks, box, window, stride, pixel_size), labels, metadata)
        if colour is not None:
            column(objects.attributes, colour)
        collection = collect(objects, method, features, weights, cache, device, seed, progress)
        objects, everything = collection.objects, np.arange(len(collection))
        layout, classes, search = _arrange(collection, method, size, progress)
        chosen = collection.names_of(collection.chosen(search)) if search else []
        fitness = search.history if search else []
        shown = layout.representatives(objects.labelling.classes)
        rows, columns = np.divmod(layout.nodes, layout.grid[1])
        nodes = objects.table(everything).assign(row=rows, column=columns, shown=np.isin(everything, shown))
        tiles = None if kind == "pies" else _tiles(objects, shown)
        figure = map_figure(layout.grid, tiles, _pies(objects, layout, classes, colour, kind), fitness)
        if out is not None:
            save_figure(figure, outputs.stage(out))
        if table is not None:
            write_table(nodes, outputs.stage(table))
    return Mapped(nodes, layout, figure, chosen, fitness, collection.notes, collection.skipped)


def _arrange(
    collection: Collection, method: str, size: int | None, progress: Progress
) -> tuple[Layout, np.ndarray, FeatureSearch | None]:
    """The map; each object's class, given or predicted, or -1; and the search, if one ran."""
    labelling, grid = collection.objects.labelling, (size, size) if size else None
    if method == "carta" and len(labelling.learnt):
        search = collection.search(labelling).run(progress)
        return collection.map(grid, columns=collection.chosen(search)), labelling.classes, search
    trained = collection.train_if_possible(labelling)
    return collection.map(grid, trained), labelling.or_predicted(trained.predicted if trained else None), None


def _tiles(objects: Objects, shown: np.ndarray) -> Tiles:
    used, labelling = np.flatnonzero(shown >= 0), objects.labelling
    return Tiles(used, thumbnails(objects, shown[used]), labelling.classes[shown[used]], labelling.names)


def _pies(
    objects: Objects, layout: Layout, classes: np.ndarray, colour: str | None, kind: str
) -> Pies | None:
    labelling = objects.labelling
    if kind == "tiles" or (kind == "auto" and colour is None and not len(labelling.learnt)):
        return None
    if colour is None:
        title = "label" if np.array_equal(classes, labelling.classes) else "predicted class"
        return Pies(layout.tally(classes, len(labelling.names)), labelling.names, title)
    names, values = _categories(column(objects.attributes, colour))
    first_colour = 0 if names == labelling.names else len(labelling.names)
    return Pies(layout.tally(values, len(names)), names, colour, first_colour)


def _categories(values: pd.Series) -> tuple[list[str], np.ndarray]:
    """Names, and each value's number among them or -1. Many numbers become ranges; rare words become ``other``."""
    given = values[values != ""]
    if given.nunique() > _MOST_COLOURS:
        numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
        if np.isfinite(numbers[given.index]).all():
            ranges = pd.qcut(numbers, 6, duplicates="drop").cat
            return [f"{part.left:g} to {part.right:g}" for part in ranges.categories], ranges.codes.to_numpy()
        common = given.value_counts().index[: _MOST_COLOURS - 1]
        given = given.where(given.isin(common), "other")
    names = in_order(given)
    return names, pd.Index(names).get_indexer(given.reindex(values.index))
