"""``features``: every object's features, from the cache, by measuring, or from the user's function or table."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped, job_notes
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import Size
from picksort.execution.pool import remote_pool
from picksort.execution.runner import Runner
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import Table, read_features
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks
from picksort.io.tables import write_table
from picksort.io.weights import weights_file, weights_identity
from picksort.plotting.notebook import Drawn
from picksort.sorting.cache import FeatureCache, FeatureStore
from picksort.sorting.extractors import (
    LARGEST,
    BuiltIn,
    Extractor,
    FeatureFunction,
    OwnFunction,
    describe,
    finish,
    prepared,
)
from picksort.sorting.metadata import match_rows, unmatched_notes
from picksort.sorting.methods.features import CLASSIC, SETS
from picksort.sorting.methods.sampling import batches
from picksort.sorting.model import Recipe
from picksort.sorting.objects import Objects, open_objects
from picksort.sorting.survey import survey
from picksort.sorting.targets import check_targets

Features: TypeAlias = Table | FeatureFunction | Iterable[Table | FeatureFunction]
"""Names of sets (also ``classic`` and ``default``, also joined by commas), tables, or functions."""

_NAMES = {name: (name,) for name in SETS} | {"classic": CLASSIC, "default": tuple(SETS)}
_BATCH = 256


@dataclass
class FeatureTable(Drawn):
    """What ``features`` gives: the objects that could be used. The tables are built when first asked for."""

    objects: Objects
    store: FeatureStore
    recipe: Recipe
    notes: list[str]
    skipped: list[Skipped]

    def __len__(self) -> int:
        return len(self.refs)

    @property
    def refs(self) -> list[Ref]:
        """Every object."""
        return self.objects.refs

    @cached_property
    def values(self) -> pd.DataFrame:
        """The features alone, a row for each object: the ``X`` of a ``Sorter``."""
        return pd.DataFrame(self.store.read(np.arange(len(self))), columns=self.store.columns, copy=False)

    @property
    def table(self) -> pd.DataFrame:
        """The objects' references, then their features."""
        return pd.concat([self.objects.table(), self.values], axis=1)

    def feature_batches(self, stage: str = "", progress: Progress = silent) -> Iterator[np.ndarray]:
        """The features of all objects, some rows at a time."""
        for rows in batches(len(self), 1024):
            progress(stage, rows.start, len(self))
            yield self.store.read(np.arange(rows.start, rows.stop))

    def figures(self) -> dict[str, Any]:
        """The figures, for JSON."""
        columns, sets, channels = self.recipe.columns, list(self.recipe.sets), self.recipe.channels
        return {"objects": len(self), "features": len(columns), "sets": sets, "channels": channels}

    def views(self) -> list[pd.DataFrame]:
        """What a notebook shows: the first rows."""
        first = np.arange(min(len(self), 12))
        return [
            self.objects.table(first).join(pd.DataFrame(self.store.read(first), columns=self.store.columns))
        ]


def features(
    images: Images,
    *,
    features: Features | None = None,
    picks: Picks | None = None,
    box: Size | None = None,
    window: Size | None = None,
    stride: Size | None = None,
    pixel_size: float | None = None,
    weights: PathLike | None = None,
    cache: bool = True,
    device: str = "auto",
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> FeatureTable:
    """Measure the features of images, picked objects or windows.

    Parameters
    ----------
    features
        Names of sets, tables of your own, or functions from float32 pixels ``(c, h, w)`` to numbers. The default
        is all the built-in sets; ``"classic"`` is those that need no download.
    picks, box
        The objects are the squares of side ``box`` (pixels, or as ``"180A"``) around these places.
    window, stride
        The objects are sliding windows of this side, ``stride`` apart (by default half the side).
    pixel_size
        In Å, in place of the files' own.
    weights
        A folder with the DINOv2 model, in place of the download.
    cache
        Whether features are kept between calls.
    device
        Where DINOv2 runs: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
    out
        Where to write the table.

    Returns
    -------
    FeatureTable
        Its ``values`` are ``(objects, features)``.

    Examples
    --------
    >>> import picksort
    >>> images, _ = picksort.simulate_cells(4, size=32)
    >>> picksort.features(list(images), features="basics").values.shape
    (4, 30)
    """
    with Outputs(overwrite) as outputs:
        check_targets(outputs, (".csv", ".tsv"), out)
        objects = open_objects(images, picks, box, window, stride, pixel_size)
        result = measure(objects, features, weights, cache, device, progress)
        if out is not None:
            _write(result, outputs.stage(out), progress)
    return result


def _write(result: FeatureTable, path: Path, progress: Progress) -> None:
    """Stream the table, so that memory holds only a batch of it."""
    places, done = result.objects.table(), 0
    for batch in result.feature_batches("Writing", progress):
        rows = places.iloc[done : done + len(batch)]
        values = pd.DataFrame(batch, rows.index, result.store.columns, copy=False)
        write_table(pd.concat([rows, values], axis=1), path, append=done > 0)
        done += len(batch)


def measure(
    objects: Objects,
    features: Features | None,
    weights: PathLike | None,
    cache: bool,
    device: str,
    progress: Progress,
    like: Recipe | None = None,
) -> FeatureTable:
    """Get the features of all the objects, in the manner of a saved model's recipe if one is given.

    A survey comes first, so that bad images are known before the costly work and cached ones skip it.
    """
    sets, functions, sources = _asked(features, like, objects.box)
    file = weights_file(weights) if "dinov2" in sets else None
    identity = weights_identity(file) if "dinov2" in sets else ""
    if like and like.weights not in ("", identity):
        raise PicksortError(
            "The model was trained with other DINOv2 weights. Give their folder with `weights`."
        )
    tables, recipe = [], Recipe({}, [], 0, False, objects.box)
    for source in sources:
        objects, table = _with_own_table(objects, source)
        tables.append(table)
    with closing(FeatureCache(cache and bool(sets))) as cached:
        if sets or functions:
            objects, recipe = survey(objects, cached, like, progress)
        parts: list[Extractor] = [BuiltIn.of(name, recipe.channels, file, device) for name in sets]
        for number, function in enumerate(functions, start=1):
            first = objects.refs[0]
            parts.append(
                OwnFunction.of(
                    function, number, prepared(first, objects.read(first), recipe.channels, objects.gains)
                )
            )
        columns = [name for part in (*parts, *tables) for name in part.columns]
        _check_columns(columns, like)
        store = FeatureStore(columns, len(objects.refs))
        for table in tables:
            for row, values in enumerate(table.loc[objects.refs].to_numpy(np.float32)):
                store.write(row, table.columns[0], values)
        for lacking, rows in _fetch(objects, parts, cached, store, progress).items():
            _compute(objects, rows, lacking, recipe.channels, cached, store, progress)
    recipe = replace(
        recipe, sets={name: SETS[name].version for name in sets}, columns=columns, weights=identity
    )
    # An unreadable field is named once, not once for each of its boxes.
    skipped = list(dict.fromkeys(Skipped(item.ref.plane, item.reason) for item in objects.skipped))
    return FeatureTable(
        objects, store, recipe, job_notes(objects.notes(), cached.notes, skipped=skipped), skipped
    )


def _asked(
    features: Features | None, like: Recipe | None, box: float | None
) -> tuple[list[str], list[FeatureFunction], list[Table]]:
    """The names of the built-in sets, the user's functions and the user's tables."""
    items = list(_items(features)) if features is not None else [] if like else list(SETS)
    named = {item for item in items if isinstance(item, str)}
    sets = [name for name in SETS if name in named]
    if like:
        like.check(sets, box)
        sets = list(like.sets)
    if not (sets or items):
        why = "The model was trained on features of your own" if like else "No features were asked for"
        raise PicksortError(f"{why}. Give them with `features`.")
    tables = [item for item in items if isinstance(item, Path | pd.DataFrame)]
    return sets, [item for item in items if callable(item)], tables


def _items(features: Features) -> Iterator[str | Path | pd.DataFrame | FeatureFunction]:
    if isinstance(features, str) and features.strip().lower() in _NAMES:
        yield from _NAMES[features.strip().lower()]
    elif isinstance(features, str | os.PathLike) and Path(features).is_file():
        yield Path(features)
    elif isinstance(features, str) and "," in features:
        yield from _items(features.split(","))
    elif isinstance(features, str | os.PathLike):
        raise PicksortError(
            f"'{features}' is neither a feature set ({', '.join(_NAMES)}) nor a file of features."
        )
    elif isinstance(features, pd.DataFrame) or callable(features):
        yield features
    else:
        for item in features:
            yield from _items(item)


def _with_own_table(objects: Objects, source: Table) -> tuple[Objects, pd.DataFrame]:
    """The objects that have a row in a table of the user's features, and those rows by reference."""
    places, values = read_features(source, objects.names)
    rows = pd.concat([places, values], axis=1)
    rows.attrs["name"] = name = places.attrs["name"]
    found = match_rows(rows, objects.refs)
    reason = f"{name} has no row for {'some of its objects, which were left out' if objects.box else 'it'}"
    lacking = [Skipped(objects.refs[at], reason) for at in np.flatnonzero(found < 0)]
    table = values.reset_index(drop=True).reindex(found).clip(-LARGEST, LARGEST).set_axis(objects.refs)
    return objects.noting(unmatched_notes(rows, found, objects.refs, objects.names)).without(lacking), table


def _check_columns(columns: list[str], like: Recipe | None) -> None:
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise PicksortError(f"Two features have the same name: {some_of(twice)}.")
    if like and columns != like.columns:
        missing = sorted(set(like.columns) ^ set(columns)) or like.columns[-3:]
        raise PicksortError(
            f"These features are not those that the model was trained on ({some_of(missing)}). "
            "Give the same features of your own, in the same order, with `features`."
        )


def _key(objects: Objects, row: int, part: Extractor) -> bytes:
    """A vector's name in the cache. The user's functions have none."""
    gain = objects.gains.get(objects.refs[row].image, "")
    return objects.digests[row] + part.tag + str(gain).encode() if part.tag else b""


def _fetch(
    objects: Objects, parts: list[Extractor], cache: FeatureCache, store: FeatureStore, progress: Progress
) -> dict[tuple[Extractor, ...], list[int]]:
    """Store what the cache holds. Gives the other rows, by the parts that they lack."""
    lacking, count = defaultdict(list), len(objects.refs)
    blanks = [np.zeros(len(part.columns), np.float32) for part in parts]
    for start in range(0, count, _BATCH):
        progress("Fetching features", start, count)
        keys = [
            [_key(objects, row, part) for part in parts] for row in range(start, min(start + _BATCH, count))
        ]
        held = cache.get([key for own in keys for key in own if key])
        for row, own in enumerate(keys, start=start):
            if absent := tuple(part for part, key in zip(parts, own, strict=True) if key not in held):
                lacking[absent].append(row)
            if len(absent) < len(parts):  # One write for a whole row is several times quicker.
                vectors = [held.get(key, blank) for key, blank in zip(own, blanks, strict=True)]
                store.write(row, store.columns[0], np.concatenate(vectors))
    return lacking


def _compute(
    objects: Objects,
    rows: list[int],
    parts: tuple[Extractor, ...],
    channels: int,
    cache: FeatureCache,
    store: FeatureStore,
    progress: Progress,
) -> None:
    """Measure and store some rows. The cache gets them in small batches, so a stopped job loses little."""
    for part in parts:
        if isinstance(part, BuiltIn) and remote_pool.get() is None:  # Workers load their own.
            progress(f"Loading {part.name}", 0, 1)
            part.load()
    runner, row_of = Runner(objects, progress), {objects.refs[row]: row for row in rows}
    work, together = partial(describe, parts, channels, objects.gains), partial(finish, parts)
    results = runner.run(work, "Measuring features", list(row_of), together=together, bulk=True)
    while batch := list(islice(results, _BATCH // 4)):
        entries = []
        for ref, (digest, vectors) in batch:
            if digest != objects.digests[row := row_of[ref]]:
                raise PicksortError(f"Images changed while they were being read. {ref} now has other pixels.")
            for part, values in zip(parts, vectors, strict=True):
                store.write(row, part.columns[0], values)
                entries.append((_key(objects, row, part), values))
        cache.put(entry for entry in entries if entry[0])
    if runner.skipped:
        raise PicksortError(f"Images changed while they were being read. {some_of(runner.skipped)}.")
