"""The runner's unit of work: a few images, read and worked on in one go."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.io.image_set import ImageSet
from picksort.io.images import Image

MOST_IMAGES = 64


@dataclass(frozen=True)
class Done:
    """What came of a task."""

    results: list[Any]
    """For each image, its result or its ``PicksortError``."""
    seconds: float = 0.0
    pixels: int = 0
    """Of the largest image."""


@dataclass(frozen=True)
class Work:
    """One pass over images. Calling it with some references is a task."""

    images: ImageSet
    function: Callable[[Ref, Image], Any]
    together: Callable[[list[Any]], list[Any]] = list

    def __call__(self, refs: Sequence[Ref]) -> Done:
        began = time.perf_counter()
        results, sizes = zip(*map(self._one, refs), strict=True)
        good = [result for result in results if not isinstance(result, PicksortError)]
        finished = iter(self.together(good) if good else ())
        merged = [result if isinstance(result, PicksortError) else next(finished) for result in results]
        return Done(merged, time.perf_counter() - began, max(sizes))

    def _one(self, ref: Ref) -> tuple[Any, int]:
        try:
            image = self.images.read(ref)
            return self.function(ref, image), image.pixels.size
        except PicksortError as error:
            return error.with_traceback(None), 0  # The traceback would keep the pixels alive.


def next_size(last: Done, seconds: float) -> int:
    """How many images make a task of so many seconds, going by the last one. Refusals tell nothing."""
    count = len(last.results)
    return max(1, min(MOST_IMAGES, 4 * count, int(count * seconds / last.seconds))) if last.pixels else 1
