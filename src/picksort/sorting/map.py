"""``map``: lay the objects out by likeness, and draw them as tiles and as pie charts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from picksort.core.choices import check_choice
from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import Labels
from picksort.io.outputs import Outputs
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.sorting.attributes import column
from picksort.sorting.collection import Collection
from picksort.sorting.drawing import thumbnails
from picksort.sorting.labels import in_order
from picksort.sorting.methods.search import FeatureSearch
from picksort.sorting.methods.som import Layout
from picksort.sorting.opening import Options, list_objects, measure_objects
from picksort.sorting.targets import check_picture, check_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from picksort.sorting.plots.maps import Pies, Tiles

KINDS = ("auto", "tiles", "pies", "both")
MOST_SIDE = 40
_MOST_COLOURS = 16


@dataclass(frozen=True)
class Mapped(Drawn):
    """What ``map_images`` gives."""

    table: pd.DataFrame
    """Each object's reference, its ``row`` and ``column`` from 0, and whether it is the one ``shown`` there."""
    layout: Layout
    figure: "Figure"
    chosen: list[str]
    """The features that the genetic search chose, if it ran."""
    fitness: list[float]
    """Its best fitness after each generation."""
    skipped: list[Skipped]

    def views(self) -> list["Figure"]:
        """What a notebook shows."""
        return [self.figure]


def map_images(
    images: Images,
    labels: Labels | None = None,
    *,
    method: str = "kernel",
    size: int | None = None,
    colour: str | None = None,
    kind: str = "auto",
    out: PathLike | None = None,
    table: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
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
    colour
        A metadata column to colour the pies by, in place of the labels.
    kind
        ``tiles``, ``pies`` or ``both``. ``auto`` adds the pies when there is something to colour them by.
    out, table
        Where to write the picture, and each object's node.
    **options
        See ``Options``.
    """
    from picksort.plotting.style import save_figure
    from picksort.sorting.plots.maps import map_figure

    check_choice("kind of map", kind, KINDS)
    if size is not None and not 1 <= size <= MOST_SIDE:
        raise PicksortError(f"The map's size must be from 1 to {MOST_SIDE} nodes, not {size}.")
    with Outputs(overwrite) as outputs:
        check_picture(outputs, out)
        check_tables(outputs, table)
        listing = list_objects(images, labels, None, options)
        if colour is not None:
            column(listing.attributes, colour)
        collection = measure_objects(listing, method, None, options)
        layout, classes, search = _arrange(collection, method, size, options.get("progress", silent))
        chosen = [collection.store.columns[index] for index in collection.chosen(search)] if search else []
        fitness = search.history if search else []
        shown = layout.representatives(collection.labelling.classes)
        rows, columns = np.divmod(layout.nodes, layout.grid[1])
        everything = np.arange(len(collection))
        nodes = collection.table(everything).assign(
            row=rows, column=columns, shown=np.isin(everything, shown)
        )
        tiles = None if kind == "pies" else _tiles(collection, shown)
        pies = _pies(collection, layout, classes, colour, kind)
        figure = map_figure(layout.grid, tiles, pies, fitness)
        if out is not None:
            save_figure(figure, outputs.stage(out))
        if table is not None:
            write_table(nodes, outputs.stage(table))
    return Mapped(nodes, layout, figure, chosen, fitness, collection.skipped)


def _arrange(
    collection: Collection, method: str, size: int | None, progress: Progress
) -> tuple[Layout, np.ndarray, FeatureSearch | None]:
    """The map; each object's class, given or predicted, or -1; and the search, if one ran."""
    labelling, grid = collection.labelling, (size, size) if size else None
    if method == "carta" and len(labelling.learnt):
        search = collection.search(labelling).run(progress)
        return collection.map(grid, columns=collection.chosen(search)), labelling.classes, search
    if len(labelling.learnt) < 2:
        return collection.map(grid), labelling.classes, None
    trained = collection.train(labelling)
    return (
        collection.map(grid, trained),
        np.where(labelling.classes < 0, trained.predicted, labelling.classes),
        None,
    )


def _tiles(collection: Collection, shown: np.ndarray) -> "Tiles":
    from picksort.sorting.plots.maps import Tiles

    used, labelling = np.flatnonzero(shown >= 0), collection.labelling
    return Tiles(
        used, thumbnails(collection.objects, shown[used]), labelling.classes[shown[used]], labelling.names
    )


def _pies(
    collection: Collection, layout: Layout, classes: np.ndarray, colour: str | None, kind: str
) -> "Pies | None":
    from picksort.sorting.plots.maps import Pies

    labelling = collection.labelling
    if kind == "tiles" or (kind == "auto" and colour is None and not len(labelling.learnt)):
        return None
    if colour is None:
        title = "label" if np.array_equal(classes, labelling.classes) else "predicted class"
        return Pies(layout.tally(classes, len(labelling.names)), labelling.names, title)
    names, values = _categories(column(collection.attributes, colour))
    return Pies(
        layout.tally(values, len(names)),
        names,
        colour,
        0 if names == labelling.names else len(labelling.names),
    )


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
