"""From what the user gave to a collection."""

from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from picksort.core.choices import check_choice
from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import Labels, Table, read_labels, read_rows
from picksort.io.picks import Picks
from picksort.sorting.attributes import attributes, column
from picksort.sorting.collection import METHODS, Collection
from picksort.sorting.labels import Labelling, place_labels
from picksort.sorting.measuring import Features, Plan, measure
from picksort.sorting.methods.features import SETS
from picksort.sorting.methods.sampling import UNLABELLED
from picksort.sorting.model import SorterModel
from picksort.sorting.objects import Cutting, Objects, open_objects


class Options(TypedDict, total=False):
    """The keywords that all the sorting workflows share."""

    features: Features | None
    """Which features to use. The default is every built-in set, or ``kbi`` for the method ``carta``."""
    picks: Picks | None
    """Sort the squares of side ``box`` around these places, not whole images."""
    box: Size | None
    window: Size | None
    """Sort sliding windows of this side, ``stride`` apart (by default half the side)."""
    stride: Size | None
    pixel_size: float | None
    """In Å, for sizes given in Å."""
    metadata: Table | None
    """A table with ``image`` and columns such as the well or the condition."""
    group: str | None
    """The column, of the metadata or the labels, whose values stay on one side of every split."""
    weights: PathLike | None
    """A folder with the DINOv2 model, in place of the download."""
    cache: bool
    device: str
    seed: int
    progress: Progress


@dataclass(frozen=True)
class Listing:
    """Objects and what is known of them, before any is measured. The fields are those of a ``Collection``."""

    objects: Objects
    listed: int
    labelling: Labelling
    attributes: pd.DataFrame


def list_objects(
    images: Images, labels: Labels | None, model: SorterModel | None, options: Options
) -> Listing:
    """Find the objects, and read and check all the tables."""
    if unknown := set(options) - Options.__optional_keys__:
        raise TypeError(f"Unknown keyword {some_of(map(repr, unknown))}.")
    cutting = Cutting(*(options.get(name) for name in Cutting.__dataclass_fields__))  # type: ignore[arg-type]
    objects = open_objects(images, cutting, model.recipe.box if model else None)
    rows = read_labels([] if labels is None else labels, objects.names)
    rows, outside, labelling = place_labels(rows, objects, model.classes if model else ())
    everything = replace(objects, refs=[*objects.refs, *outside])
    sources = objects.metadata, options.get("metadata")
    known = attributes(
        everything.refs, rows, [read_rows(each, everything.names) for each in sources if each is not None]
    )
    if group := options.get("group"):
        groups = column(known, group)
        if len(lost := np.flatnonzero((groups == "") & (labelling.given != UNLABELLED))):
            names = some_of(everything.refs[position] for position in lost)
            raise PicksortError(f"These labelled images have no value for the group '{group}': {names}.")
        labelling = replace(labelling, groups=pd.factorize(groups)[0])
    return Listing(everything, len(objects.refs), labelling, known)


def measure_objects(listing: Listing, method: str, model: SorterModel | None, options: Options) -> Collection:
    """Get the features, for a ``method`` or as a saved ``model`` had them."""
    check_choice("method", method, METHODS)
    plan = Plan(
        weights=options.get("weights"), device=options.get("device", "auto"), cache=options.get("cache", True)
    )
    if (asked := options.get("features")) is not None:
        plan.add(asked)
    elif model is None:
        plan.add("kbi" if method == "carta" else "default")
    if model:
        _follow(model, plan, listing.objects)
    labelled, progress = listing.labelling.given != UNLABELLED, options.get("progress", silent)
    measured = measure(listing.objects, plan, labelled, model.recipe if model else None, progress)
    kept = measured.kept
    if not (listed := int((kept < listing.listed).sum())):
        raise PicksortError(f"No image could be used. {some_of(measured.skipped)}.")
    objects = replace(listing.objects, refs=[listing.objects.refs[position] for position in kept])
    labelling, known = listing.labelling.subset(kept), listing.attributes.iloc[kept].reset_index(drop=True)
    seed = options.get("seed", 0)
    return Collection(
        objects, measured.store, measured.recipe, listed, labelling, known, measured.skipped, seed
    )


def _follow(model: SorterModel, plan: Plan, objects: Objects) -> None:
    recipe = model.recipe
    if any(name not in SETS or SETS[name].version != version for name, version in recipe.sets.items()):
        raise PicksortError("The model's features are those of another version of picksort. Train it again.")
    if plan.sets and [each.name for each in plan.sets] != list(recipe.sets):
        raise PicksortError(
            f"The model was trained on the features {','.join(recipe.sets)}. Leave out --features."
        )
    if not (recipe.sets or plan.tables or plan.functions):
        raise PicksortError(
            "The model was trained on features of your own. Give them for these images with --features."
        )
    if recipe.box and not objects.box:
        raise PicksortError(
            "The model sorts objects in fields, so say where they are with --picks or --window."
        )
    if recipe.box and objects.box and round(recipe.box) != round(objects.box):
        raise PicksortError(f"The model was trained on boxes of {recipe.box:g} pixels, not {objects.box:g}.")
    plan.add(list(recipe.sets))


def open_collection(images: Images, labels: Labels | None = None, **options: Unpack[Options]) -> Collection:
    """Measure the objects once, to map, search, train, suggest and audit on them in memory.

    Examples
    --------
    >>> cells = open_collection("cells/")  # doctest: +SKIP
    >>> labelling = Labelling.of(len(cells), {0: "round", 7: "long"})  # doctest: +SKIP
    >>> trained = cells.train(labelling)  # doctest: +SKIP
    >>> cells.suggest(labelling, 10, trained)  # doctest: +SKIP
    """
    return measure_objects(list_objects(images, labels, None, options), "kernel", None, options)
