"""The first look at every object, which the cache remembers for as long as its files are untouched."""

import hashlib
import os
import time
from contextlib import suppress
from importlib.metadata import version

import numpy as np

from picksort.core.errors import BadImageError, NoUsableImageError
from picksort.core.reference import Ref
from picksort.execution.runner import Runner
from picksort.io.image_set import ImageSet
from picksort.sorting.describing import Seen, look
from picksort.sorting.feature_cache import FeatureCache
from picksort.sorting.methods.sampling import batches

SETTLED_SECONDS = 3.0
"""A file changed more recently than this could change again with no new time stamp, so it is always read."""


def survey(runner: Runner, cache: FeatureCache) -> dict[Ref, Seen]:
    """Look at every object. Those that cannot be read go to the runner's ``skipped``."""
    images, seen, unseen = runner.images, dict[Ref, Seen](), dict[Ref, bytes]()
    manner = repr((version("picksort"), images.reading.z, images.reading.axes))
    for rows in batches(len(images.refs)):
        runner.progress("Checking images", rows.start, len(images.refs))
        states = {name: _state(images, name) for name in {ref.image for ref in images.refs[rows]}}
        keys = {
            ref: hashlib.sha256(repr((manner, state, ref)).encode()).digest()
            if (state := states[ref.image])
            else b""
            for ref in images.refs[rows]
        }
        held = cache.get([key for key in keys.values() if key])
        seen |= {ref: _unpack(held[key]) for ref, key in keys.items() if key in held}
        unseen |= {ref: key for ref, key in keys.items() if key not in held}
    with suppress(NoUsableImageError):  # The remembered ones may be usable still.
        seen |= runner.map(look, "Reading images", list(unseen), bulk=True)
    cache.put((key, _pack(seen[ref])) for ref, key in unseen.items() if key and ref in seen)
    return {ref: seen[ref] for ref in images.refs if ref in seen}


def _state(images: ImageSet, name: str) -> list[tuple[object, ...]]:
    """What changes with any file behind an image. Empty where that cannot be relied on."""
    try:
        files = {} if name in images.arrays else {file: os.stat(file) for file in images.joined.files(name)}  # noqa: PTH116
    except (OSError, BadImageError):
        return []
    if any(
        max(status.st_mtime, status.st_ctime) > time.time() - SETTLED_SECONDS for status in files.values()
    ):
        return []
    return [(file, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for file, s in files.items()]


def _pack(seen: Seen) -> np.ndarray:
    return np.array([*seen.digest, seen.channels, seen.blank])


def _unpack(values: np.ndarray) -> Seen:
    return Seen(values[:-2].astype(np.uint8).tobytes(), int(values[-2]), bool(values[-1]))
