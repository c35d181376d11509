"""Getting every object's features: from the cache, by measuring, from the user's function or from their table."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.progress import Progress
from picksort.core.reference import Ref
from picksort.formats.feature_cache import FeatureCache, content_digest
from picksort.formats.feature_store import FeatureStore
from picksort.formats.images import Image
from picksort.formats.inputs import PathLike
from picksort.formats.labels import Table, read_features
from picksort.formats.sorter import Recipe
from picksort.formats.weights import read_weights, weights_file, weights_identity
from picksort.sorting.features import CLASSIC, SETS, FeatureSet
from picksort.sorting.sampling import batches
from picksort.workflows.runner import Runner, Skipped
from picksort.workflows.sorting.objects import Objects, match_rows

FeatureFunction = Callable[[np.ndarray], Any]
"""Takes float32 pixels ``(c, h, w)``; gives numbers, or a mapping of names to numbers."""
Features = Table | FeatureFunction | Iterable[Table | FeatureFunction]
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


@dataclass(frozen=True, slots=True)
class _Seen:
    digest: bytes
    channels: int
    blank: bool


def measure(
    objects: Objects, plan: Plan, labelled: np.ndarray, like: Recipe | None, progress: Progress
) -> Measured:
    """Get the features of all the objects, in the manner of an earlier recipe if one is given.

    A first pass reads every image, so that bad ones are known before the costly work and cached ones skip it.
    """
    if not (plan.sets or plan.functions or plan.tables):
        raise PicksortError("No features were asked for.")
    runner, refs = Runner(objects, progress), objects.refs
    tables = [_own_table(source, runner) for source in plan.tables]
    seen = dict(runner.map(_look, "Reading images")) if plan.sets or plan.functions else {}
    channels = _agree_on_channels(seen, runner, like)
    if not any(refs[index] in seen and seen[refs[index]].blank for index in np.flatnonzero(labelled)):
        runner.skipped += [
            Skipped(ref, "it is blank: all its pixels are equal") for ref in seen if seen[ref].blank
        ]
    bad = {item.ref for item in runner.skipped}
    kept = np.array([index for index, ref in enumerate(refs) if ref not in bad], int)
    if not len(kept):
        raise PicksortError(f"No image could be used. {some_of(runner.skipped)}.")
    work = _Work(plan, runner, channels, [refs[index] for index in kept], seen)
    columns = [*work.columns, *(name for table in tables for name in table)]
    _check_columns(columns, like)
    store = FeatureStore(columns, len(kept))
    own = [table.to_numpy(np.float32)[kept] for table in tables]
    with closing(FeatureCache(plan.cache and bool(plan.sets))) as cache:
        work.fill(
            lambda row, parts: store.write(row, np.concatenate([*parts, *(table[row] for table in own)])),
            cache,
        )
    some_grey = channels == 3 and any(item.channels == 1 for item in seen.values())
    recipe = Recipe(
        {each.name: each.version for each in plan.sets}, columns, channels, some_grey, objects.box
    )
    return Measured(kept, store, recipe, _once_each(runner.skipped))


def _look(ref: Ref, image: Image) -> _Seen:
    pixels = image.pixels
    blank = ref == Ref(ref.image) and bool(pixels.min() == pixels.max())
    return _Seen(content_digest(pixels), len(pixels), blank)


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
    return values.reset_index(drop=True).reindex(found).clip(-1e37, 1e37)


def _agree_on_channels(seen: dict[Ref, _Seen], runner: Runner, like: Recipe | None) -> int:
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
        missing = [name for name in like.columns if name not in set(columns)] or like.columns[-3:]
        raise PicksortError(
            f"The model was trained with features of your own ({some_of(missing)}). "
            "Give the same ones for these images, in the same order, with --features."
        )


class _Work:
    """Measures the objects whose features the cache lacks."""

    def __init__(
        self, plan: Plan, runner: Runner, channels: int, refs: list[Ref], seen: dict[Ref, _Seen]
    ) -> None:
        self._plan, self._runner, self._channels, self._refs, self._seen = plan, runner, channels, refs, seen
        self._file = weights_file(plan.weights) if SETS["dinov2"] in plan.sets else None
        identity = {"dinov2": weights_identity(self._file)}
        self._tags = [
            f"{each.name}/{each.version}/{channels}/{identity.get(each.name, '')}".encode()
            for each in plan.sets
        ]
        self._lock = threading.Lock()
        self._own_names = [
            _function_columns(function, number, self._pixels(runner.images.read(refs[0])))
            for number, function in enumerate(plan.functions, start=1)
        ]
        built_in = [name for each in plan.sets for name in each.columns(channels)]
        self.columns = [*built_in, *(name for names in self._own_names for name in names)]

    def fill(self, write: Callable[[int, Sequence[np.ndarray]], None], cache: FeatureCache) -> None:
        """Call ``write(row, parts)`` once for each object, with a vector for each set and function."""
        lacking: dict[Ref, list[bool]] = {}
        for rows in batches(len(self._refs), _BATCH):
            self._runner.progress("Fetching features", rows.start, len(self._refs))
            held = cache.get([key for ref in self._refs[rows] for key in self._keys(ref)])
            for row, ref in enumerate(self._refs[rows], start=rows.start):
                absent = [key not in held for key in self._keys(ref)]
                if any(absent) or self._plan.functions:
                    lacking[ref] = absent
                else:
                    write(row, [held[key] for key in self._keys(ref)])
        if lacking:
            self._measure(lacking, write, cache)

    def _measure(self, lacking: dict[Ref, list[bool]], write: Callable, cache: FeatureCache) -> None:
        needed = np.any(list(lacking.values()), axis=0)
        measures = [
            self._load(each) if wanted else None for each, wanted in zip(self._plan.sets, needed, strict=True)
        ]
        row_of, bad_before = {ref: row for row, ref in enumerate(self._refs)}, len(self._runner.skipped)

        def work(ref: Ref, image: Image) -> tuple[dict[bytes, np.ndarray], list[np.ndarray]]:
            pixels, jobs = self._pixels(image), zip(self._keys(ref), measures, lacking[ref], strict=True)
            fresh = {key: _finite(function(pixels)) for key, function, absent in jobs if absent and function}
            return fresh, self._own(ref, pixels)

        results = self._runner.map(work, "Measuring features", list(lacking))
        with threadpool_limits(1, "blas"), closing(results):
            while batch := list(islice(results, _BATCH // 4)):
                fresh = {key: values for _, (measured, _) in batch for key, values in measured.items()}
                held = fresh | cache.get(
                    [key for ref, _ in batch for key in self._keys(ref) if key not in fresh]
                )
                cache.put(fresh.items())
                for ref, (_, own) in batch:
                    write(row_of[ref], [*(held[key] for key in self._keys(ref)), *own])
        if changed := self._runner.skipped[bad_before:]:
            raise PicksortError(f"Images changed while they were being read. {some_of(changed)}.")

    def _keys(self, ref: Ref) -> list[bytes]:
        return [self._seen[ref].digest + tag for tag in self._tags]

    def _load(self, feature_set: FeatureSet) -> Callable[[np.ndarray], np.ndarray]:
        self._runner.progress(f"Loading {feature_set.name}", 0, 1)
        return feature_set.load(
            read_weights(self._file) if feature_set.name == "dinov2" else None, self._plan.device
        )

    def _pixels(self, image: Image) -> np.ndarray:
        pixels = image.pixels.astype(np.float32)
        if len(pixels) == self._channels:
            return pixels
        if {len(pixels), self._channels} != {1, 3}:
            raise BadImageError(f"it now has {len(pixels)} channel(s)")
        return pixels.repeat(3, axis=0) if len(pixels) == 1 else pixels.mean(axis=0, keepdims=True)

    def _own(self, ref: Ref, pixels: np.ndarray) -> list[np.ndarray]:
        parts = []
        for function, names in zip(self._plan.functions, self._own_names, strict=True):
            with self._lock:  # A user's function need not be safe in threads.
                values = function(pixels.copy())
            values = [values.get(name, np.nan) for name in names] if isinstance(values, Mapping) else values
            parts.append(np.asarray(values, np.float32).ravel())
            if len(parts[-1]) != len(names):
                raise PicksortError(
                    f"Your function gave {len(parts[-1])} features for {ref}, but {len(names)} before."
                )
        return [np.where(np.isfinite(part), part, np.nan) for part in parts]


def _function_columns(function: FeatureFunction, number: int, pixels: np.ndarray) -> list[str]:
    values = function(pixels)
    if isinstance(values, Mapping):
        return list(values)
    return [f"own{number}_{index}" for index in range(np.size(values))]


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values.ravel().clip(-1e37, 1e37).astype(np.float32))
