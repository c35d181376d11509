"""The first look at every object, which the cache remembers for as long as its files are untouched."""

import hashlib
import time
from contextlib import suppress
from importlib.metadata import version

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, NoUsableImageError
from picksort.core.reference import Ref
from picksort.execution.runner import Runner
from picksort.io.content import Stamp, stamp
from picksort.io.image_set import ImageSet
from picksort.io.images import Image
from picksort.sorting.brightness import Brightness
from picksort.sorting.cache import FeatureCache
from picksort.sorting.methods.sampling import batches

SETTLED_SECONDS = 3.0
"""A file changed more recently than this could change again with no new stamp, so it is always read."""

COLUMNS = ("channels", "blank", *Brightness._fields)
_DIGEST_BYTES = 16


def content_digest(pixels: np.ndarray) -> bytes:
    """Bytes that depend on an image's shape, type and values, and on nothing else."""
    digest = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()[:_DIGEST_BYTES]


def survey(runner: Runner, cache: FeatureCache) -> pd.DataFrame:
    """The ``digest`` and the ``COLUMNS`` of each object, by its position. The runner skips unreadable ones.

    Only a whole file of one value is ``blank``: an empty box, or an empty plane of a stack, is not.
    """
    images, seen, unseen = runner.images, dict[Ref, np.ndarray](), dict[Ref, bytes]()
    manner = repr((version("picksort"), COLUMNS, images.reading.z, images.reading.axes))
    for rows in batches(len(images.refs)):
        runner.progress("Checking images", rows.start, len(images.refs))
        stamps = {name: _stamps(images, name) for name in {ref.image for ref in images.refs[rows]}}
        keys = {ref: _key(manner, stamps[ref.image], ref) for ref in images.refs[rows]}
        held = cache.get([key for key in keys.values() if key])
        seen |= {ref: held[key] for ref, key in keys.items() if key in held}
        unseen |= {ref: key for ref, key in keys.items() if key not in held}
    with suppress(NoUsableImageError):  # The remembered ones may be usable still.
        seen |= runner.map(_look, "Reading images", list(unseen), bulk=True)
    cache.put((key, seen[ref]) for ref, key in unseen.items() if key and ref in seen)
    found = {position: seen[ref] for position, ref in enumerate(images.refs) if ref in seen}
    values = np.reshape(list(found.values()), (-1, _DIGEST_BYTES + len(COLUMNS)))
    digests = [row.tobytes() for row in values[:, :_DIGEST_BYTES].astype(np.uint8)]
    return pd.DataFrame(values[:, _DIGEST_BYTES:], list(found), COLUMNS).assign(digest=digests)


def _look(ref: Ref, image: Image) -> np.ndarray:
    pixels = image.pixels
    blank = ref == Ref(ref.image) and pixels.min() == pixels.max()
    return np.array([*content_digest(pixels), len(pixels), blank, *Brightness.of(pixels)], np.float32)


def _stamps(images: ImageSet, name: str) -> list[Stamp]:
    """The stamps of the files behind an image. Empty where they cannot vouch for its content."""
    try:
        stamps = [] if name in images.arrays else [stamp(file) for file in images.joined.files(name)]
    except BadImageError:
        return []
    settled = [own for own in stamps if own and max(own[1:3]) / 1e9 < time.time() - SETTLED_SECONDS]
    return settled if settled == stamps else []


def _key(manner: str, stamps: list[Stamp], ref: Ref) -> bytes:
    return hashlib.sha256(repr((manner, stamps, ref)).encode()).digest() if stamps else b""
