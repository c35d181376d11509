"""The first look at every object, which the cache remembers for as long as its files are untouched."""

import hashlib
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import PurePath

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, NoUsableImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.progress import Progress
from picksort.core.reference import Ref
from picksort.core.wording import counted
from picksort.execution.runner import Runner
from picksort.io.content import Stamp, stamp
from picksort.io.image_set import ImageSet
from picksort.io.images import Image
from picksort.sorting.brightness import Brightness, common_scale
from picksort.sorting.cache import FeatureCache
from picksort.sorting.methods.sampling import UNLABELLED, batches
from picksort.sorting.model import Recipe
from picksort.sorting.objects import Objects

SETTLED_SECONDS = 3.0
"""A file changed more recently than this could change again with no new stamp, so it is always read."""

_COLUMNS = ("channels", "blank", *Brightness._fields)
_DIGEST_BYTES = 16


def content_digest(pixels: np.ndarray) -> bytes:
    """Bytes that depend on an image's shape, type and values, and on nothing else."""
    digest = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()[:_DIGEST_BYTES]


def survey(
    objects: Objects, cache: FeatureCache, like: Recipe | None, progress: Progress
) -> tuple[Objects, Recipe]:
    """The objects that can be used, with their digests and gains; and the channels and scale to measure them in.

    Blank files are faults, unless the user has labelled one.
    """
    runner = Runner(objects, progress)
    seen = _look_at_all(runner, cache)
    channels = _agree_on_channels(seen["channels"].astype(int), runner, like)
    blank = seen.index[seen["blank"] > 0].to_numpy(int)
    if (objects.labelling.given[blank] == UNLABELLED).all():
        runner.skipped += [Skipped(objects.refs[at], "it is blank: all its pixels are equal") for at in blank]
    seen = seen.loc[objects.not_among(runner.skipped)]
    objects = objects.without(runner.skipped)
    images = [ref.image for ref in objects.refs]
    gains, brightness = common_scale(seen.assign(image=images), like.brightness if like else None)
    some_grey = channels == 3 and bool((seen["channels"] == 1).any())
    objects = replace(objects, gains=gains, digests=seen["digest"].tolist()).noting(_gain_notes(gains, like))
    return objects, Recipe({}, [], channels, some_grey, objects.box, brightness=brightness)


def _look_at_all(runner: Runner, cache: FeatureCache) -> pd.DataFrame:
    """The ``digest`` and the ``_COLUMNS`` of each object, by its position. The runner skips unreadable ones.

    Only a whole file of one value is ``blank``: an empty box, or an empty plane of a stack, is not.
    """
    images, seen, unseen = runner.images, dict[Ref, np.ndarray](), dict[Ref, bytes]()
    manner = repr((version("picksort"), _COLUMNS, images.reading.z, images.reading.axes))
    for rows in batches(len(images.refs)):
        runner.progress("Checking images", rows.start, len(images.refs))
        stamps = {name: _stamps(images, name) for name in {ref.image for ref in images.refs[rows]}}
        keys = {ref: _key(manner, stamps[ref.image], ref) for ref in images.refs[rows]}
        held = cache.get([key for key in keys.values() if key])
        seen |= {ref: held[key] for ref, key in keys.items() if key in held}
        unseen |= {ref: key for ref, key in keys.items() if key not in held}
    with suppress(NoUsableImageError):  # The remembered ones may be usable still.
        seen |= runner.run(_look, "Reading images", list(unseen), bulk=True)
    cache.put((key, seen[ref]) for ref, key in unseen.items() if key and ref in seen)
    found = {position: seen[ref] for position, ref in enumerate(images.refs) if ref in seen}
    values = np.reshape(list(found.values()), (-1, _DIGEST_BYTES + len(_COLUMNS)))
    digests = [row.tobytes() for row in values[:, :_DIGEST_BYTES].astype(np.uint8)]
    return pd.DataFrame(values[:, _DIGEST_BYTES:], list(found), _COLUMNS).assign(digest=digests)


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


def _agree_on_channels(channels: pd.Series, runner: Runner, like: Recipe | None) -> int:
    """The number of channels to measure. Grey goes with colour; an image with any other number is skipped."""
    counts = Counter(channels.tolist())
    if not counts:
        return 0
    usual = counts.most_common(1)[0][0]
    agreed = like.channels if like else 3 if usual == 1 and counts[3] else usual
    if like and usual != agreed and not (agreed == 3 and usual == 1 and (like.some_grey or counts[3])):
        raise PicksortError(
            f"The model was trained on images of {counted(agreed, 'channel')}, but these have {usual}."
        )
    for position, own in channels[~channels.isin([1, 3] if agreed in (1, 3) else [agreed])].items():
        reason = f"it has {counted(own, 'channel')}, but the others have {agreed}"
        runner.skipped.append(Skipped(runner.images.refs[position], reason))
    return agreed


def _gain_notes(gains: dict[str, float], like: Recipe | None) -> Iterator[str]:
    others = "those that the model learnt from" if like else "the others"
    for gain, names in pd.Series(list(gains)).groupby(np.array(list(gains.values()))):
        change = f"multiplied by {gain:.4g}" if gain > 1 else f"divided by {1 / gain:.4g}"
        some = some_of(PurePath(name).name for name in names)
        yield f"Images of another bit depth than {others} were {change}, {len(names):,} in all: {some}."
