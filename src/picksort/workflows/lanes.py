"""Where the runner's tasks are carried out. This file has the default: threads of this process."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, Protocol

from picksort.core.cores import core_count
from picksort.core.reference import Ref
from picksort.formats.images import Image
from picksort.workflows.images import ImageSet

Work = Callable[[Ref, Image], Any]
Outcome = Callable[[], Any]
"""Waits for a task, and gives its result or raises its error."""

_MOST_THREADS = 8
_PIXELS_IN_FLIGHT = 128_000_000


class Lanes(Protocol):
    """One pass of one function over images."""

    def room(self) -> int:
        """How many tasks should be under way."""

    def submit(self, ref: Ref) -> Outcome:
        """Start reading an image and working on it."""

    def close(self) -> None:
        """Drop what has not started."""


remote_lanes: ContextVar[Callable[[ImageSet, Work], Lanes] | None] = ContextVar("remote_lanes", default=None)
"""Set inside ``with picksort.cluster(...)``."""


class ThreadLanes:
    """Whole images side by side, which uses the cores better than one image split between them.

    Fewer are under way when they are large, and then each gets more of torch's threads.
    """

    def __init__(self, images: ImageSet, work: Work, count: int) -> None:
        self._images, self._work, self._largest = images, work, 0
        self._threads = max(1, min(core_count(), _MOST_THREADS, count))
        self._torch = sys.modules.get("torch")
        self._torch_threads = self._torch.get_num_threads() if self._torch else 1
        self._pool = ThreadPoolExecutor(self._threads, "picksort")

    def room(self) -> int:
        return max(1, min(2 * self._threads, _PIXELS_IN_FLIGHT // self._largest)) if self._largest else 1

    def submit(self, ref: Ref) -> Outcome:
        return self._pool.submit(self._task, ref, min(self._threads, self.room())).result

    def _task(self, ref: Ref, side_by_side: int) -> Any:
        share = max(1, self._torch_threads // side_by_side)
        if self._torch and self._torch.get_num_threads() != share:
            self._torch.set_num_threads(share)
        image = self._images.read(ref)
        self._largest = max(self._largest, image.pixels.size)
        return self._work(ref, image)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        if self._torch:
            self._torch.set_num_threads(self._torch_threads)
