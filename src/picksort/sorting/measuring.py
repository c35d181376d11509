"""Getting every object's features: from the cache, by measuring, from the user's function or from their table."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.progress import Progress
from picksort.core.reference import Ref
from picksort.execution.pool import remote_lanes
from picksort.execution.runner import Runner
from picksort.io.inputs import PathLike
from picksort.io.labels import Table, read_features
from picksort.io.weights import weights_file
from picksort.sorting.describing import (
    LARGEST,
    BuiltIn,
    FeatureFunction,
    OwnFunction,
    Seen,
    describe,
    finish,
    with_channels,
)
from picksort.sorting.feature_cache import FeatureCache
from picksort.sorting.feature_store import FeatureStore
from picksort.sorting.matching import match_rows
from picksort.sorting.methods.features import CLASSIC, SETS, FeatureSet
from picksort.sorting.methods.sampling import batches
from picksort.sorting.model import Recipe
from picksort.sorting.objects import Objects
from picksort.sorting.surveying import survey

Features: TypeAlias = Table | FeatureFunction | Iterable[Table | FeatureFunction]
"""Names of sets (also ``classic`` and ``default``, also joined by commas), tables, or functions."""

_GROUPS = {"classic": CLASSIC, "default": tuple(SETS)}
_BATCH = 256


@dataclass
class Plan:
    """Which features to get, and how."""

    sets: list[FeatureSet] = field(default_factory=list)
    functions: list[FeatureFunction] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    weights: PathLike | None = None
    device: str = "auto"
    cache: bool = True

    def add(self, features: Features) -> None:
        """Add what the user asked for."""
        if isinstance(features, str) and features.strip().lower() in (*SETS, *_GROUPS):
            asked = _GROUPS.get(name := features.strip().lower(), (name,))
            self.sets = [known for known in SETS.values() if known in self.sets or known.name in asked]
        elif isinstance(features, pd.DataFrame) or (
            isinstance(features, str | os.PathLike) and Path(features).is_file()
        ):
            self.tables.append(features)
        elif isinstance(features, str) and "," in features:
            self.add(features.split(","))
        elif isinstance(features, str | os.PathLike):
            names = ", ".join([*SETS, *_GROUPS])
            raise PicksortError(f"'{features}' is neither a feature set ({names}) nor a file of features.")
        elif callable(features):
            self.functions.append(features)
        else:
            for item in features:
                self.add(item)


@dataclass(frozen=True)
class Measured:
    """The features of the objects that could be used."""

    kept: np.ndarray
    """Their positions among the objects asked for. The store has a row for each."""
    store: FeatureStore
    recipe: Recipe
    skipped: list[Skipped]


def measure(
    objects: Objects, plan: Plan, labelled: np.ndarray, like: Recipe | None, progress: Progress
) -> Measured:
    """Get the features of all the objects, in the manner of an earlier recipe if one is given.

    A survey comes first, so that bad images are known before the costly work and cached ones skip it.
    """
    if not (plan.sets or plan.functions or plan.tables):
        raise PicksortError("No features were asked for.")
    with closing(FeatureCache(plan.cache and bool(plan.sets))) as cache:
        return _measure(objects, plan, labelled, like, progress, cache)


def _measure(
    objects: Objects,
    plan: Plan,
    labelled: np.ndarray,
    like: Recipe | None,
    progress: Progress,
    cache: FeatureCache,
) -> Measured:
    runner, refs = Runner(objects, progress), objects.refs
    tables = [_own_table(source, runner) for source in plan.tables]
    seen = survey(runner, cache) if plan.sets or plan.functions else {}
    channels = _agree_on_channels(seen, runner, like)
    kept = _usable(seen, runner, labelled)
    parts = _parts(plan, channels, objects, refs[kept[0]])
    columns = [
        *(name for part in parts for name in part.columns),
        *(name for table in tables for name in table),
    ]
    _check_columns(columns, like)
    store = FeatureStore(columns, len(kept))
    for table in tables:
        for row, values in enumerate(table.to_numpy(np.float32)[kept]):
            store.write(row, table.columns[0], values)
    filler = _Filler(runner, [refs[index] for index in kept], seen, store, cache)
    for lacking, rows in filler.fetch(parts).items():
        filler.compute([parts[index] for index in lacking], channels, rows)
    some_grey = channels == 3 and any(item.channels == 1 for item in seen.values())
    recipe = Recipe(
        {each.name: each.version for each in plan.sets}, columns, channels, some_grey, objects.box
    )
    return Measured(kept, store, recipe, _once_each(runner.skipped))


def _usable(seen: dict[Ref, Seen], runner: Runner, labelled: np.ndarray) -> np.ndarray:
    """The positions of the objects to go on with. Blank files are faults, unless the user has labelled one."""
    refs, blank = runner.images.refs, dict.fromkeys(ref for ref, item in seen.items() if item.blank)
    if not any(refs[index] in blank for index in np.flatnonzero(labelled)):
        runner.skipped += [Skipped(ref, "it is blank: all its pixels are equal") for ref in blank]
    bad = {item.ref for item in runner.skipped}
    kept = np.array([index for index, ref in enumerate(refs) if ref not in bad], int)
    if not len(kept):
        raise PicksortError(f"No image could be used. {some_of(runner.skipped)}.")
    return kept


def _parts(plan: Plan, channels: int, objects: Objects, first: Ref) -> list[BuiltIn | OwnFunction]:
    weights = weights_file(plan.weights) if SETS["dinov2"] in plan.sets else None
    parts: list[BuiltIn | OwnFunction] = [
        BuiltIn.of(each.name, channels, weights, plan.device) for each in plan.sets
    ]
    for number, function in enumerate(plan.functions, start=1):
        parts.append(OwnFunction.of(function, number, with_channels(objects.read(first), channels)))
    if not all(part.columns for part in parts):
        raise PicksortError("Your function gave no features.")
    return parts


def _once_each(skipped: list[Skipped]) -> list[Skipped]:
    """An unreadable field is named once, not once for each of its boxes."""
    return list(dict.fromkeys(Skipped(item.ref.plane, item.reason) for item in skipped))


def _own_table(source: Table, runner: Runner) -> pd.DataFrame:
    """The user's features, a row for each object. Objects without one are skipped."""
    refs = runner.images.refs
    places, values = read_features(source, runner.images.names)
    rows = pd.concat([places, values], axis=1)
    rows.attrs["name"] = name = places.attrs["name"]
    found = match_rows(rows, refs)
    runner.skipped += [
        Skipped(refs[index], f"{name} has no row for it") for index in np.flatnonzero(found < 0)
    ]
    return values.reset_index(drop=True).reindex(found).clip(-LARGEST, LARGEST)


def _agree_on_channels(seen: dict[Ref, Seen], runner: Runner, like: Recipe | None) -> int:
    """The number of channels to measure. Grey goes with colour; an image with any other number is skipped."""
    counts = Counter(item.channels for item in seen.values())
    if not counts:
        return 0
    usual = counts.most_common(1)[0][0]
    channels = like.channels if like else 3 if usual == 1 and counts[3] else usual
    if like and usual != channels and not (channels == 3 and usual == 1 and (like.some_grey or counts[3])):
        raise PicksortError(
            f"The model was trained on images of {channels} channel(s), but these have {usual}."
        )
    for ref, item in seen.items():
        if item.channels != channels and {item.channels, channels} != {1, 3}:
            runner.skipped.append(
                Skipped(ref, f"it has {item.channels} channel(s), but the others have {channels}")
            )
    return channels


def _check_columns(columns: list[str], like: Recipe | None) -> None:
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise PicksortError(f"Two features have the same name: {some_of(twice)}.")
    if like and columns != like.columns:
        missing = sorted(set(like.columns) ^ set(columns)) or like.columns[-3:]
        raise PicksortError(
            f"These features are not those that the model was trained on ({some_of(missing)}). "
            "Give the same features of your own, in the same order, with --features."
        )


@dataclass
class _Filler:
    """Fills the store, which has a row for each of ``refs``."""

    runner: Runner
    refs: list[Ref]
    seen: dict[Ref, Seen]
    store: FeatureStore
    cache: FeatureCache

    def fetch(self, parts: list[BuiltIn | OwnFunction]) -> dict[tuple[int, ...], list[int]]:
        """Store what the cache holds. Gives the other rows, by the positions of the parts that they lack."""
        lacking, blanks = defaultdict(list), [np.zeros(len(part.columns), np.float32) for part in parts]
        for rows in batches(len(self.refs), _BATCH):
            self.runner.progress("Fetching features", rows.start, len(self.refs))
            keys = [[self._key(ref, part) for part in parts] for ref in self.refs[rows]]
            held = self.cache.get([key for own in keys for key in own if key])
            for row, own in enumerate(keys, start=rows.start):
                absent = tuple(index for index, key in enumerate(own) if key not in held)
                if absent:
                    lacking[absent].append(row)
                if len(absent) < len(parts):
                    vectors = [held.get(key, blank) for key, blank in zip(own, blanks, strict=True)]
                    self.store.write(row, self.store.columns[0], np.concatenate(vectors))
        return lacking

    def compute(self, parts: list[BuiltIn | OwnFunction], channels: int, rows: list[int]) -> None:
        """Measure and store some rows. The cache gets them in small batches, so a stopped job loses little."""
        for part in parts:
            if isinstance(part, BuiltIn) and remote_lanes.get() is None:  # Workers load their own.
                self.runner.progress(f"Loading {part.name}", 0, 1)
                part.load()
        row_of, bad_before = {self.refs[row]: row for row in rows}, len(self.runner.skipped)
        work, together = partial(describe, parts, channels), partial(finish, parts)
        results = self.runner.map(work, "Measuring features", list(row_of), together=together, bulk=True)
        while batch := list(islice(results, _BATCH // 4)):
            found = [(ref, *pair) for ref, vectors in batch for pair in zip(parts, vectors, strict=True)]
            self.cache.put((self._key(ref, part), values) for ref, part, values in found if part.tag)
            for ref, part, values in found:
                self.store.write(row_of[ref], part.columns[0], values)
        if changed := self.runner.skipped[bad_before:]:
            raise PicksortError(f"Images changed while they were being read. {some_of(changed)}.")

    def _key(self, ref: Ref, part: BuiltIn | OwnFunction) -> bytes:
        return self.seen[ref].digest + part.tag if part.tag else b""
