"""The one runner of per-image work: streaming, bad images, progress and cancelling."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.formats.images import Image
from picksort.workflows.images import ImageSet

Result = TypeVar("Result")

_MOST_THREADS = 8
_PIXELS_IN_FLIGHT = 128_000_000


@dataclass(frozen=True)
class Skipped:
    """An image that was left out, and why."""

    ref: Ref
    reason: str

    def __str__(self) -> str:
        return f"{self.ref}: {self.reason}"


def core_count() -> int:
    """The cores that this process may use: ``OMP_NUM_THREADS``, or else those it is allowed to run on."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Runner:
    """Applies a function to images, several at a time, so that reading overlaps with computing.

    Only a few images are in memory at once, fewer when they are large. One runner serves all the passes of a
    job and collects their ``skipped`` images.
    """

    images: ImageSet
    progress: Progress = silent
    skipped: list[Skipped] = field(default_factory=list)

    def map(
        self, work: Callable[[Ref, Image], Result], stage: str, refs: Sequence[Ref] | None = None
    ) -> Iterator[tuple[Ref, Result]]:
        """Yield ``(ref, work(ref, image))`` in order, for ``refs`` or else for all the images.

        ``work`` runs on other threads. An image whose reading or work raises ``BadImageError`` is skipped;
        if every image is, that is an error.
        """
        refs = self.images.refs if refs is None else refs
        threads = min(core_count(), _MOST_THREADS)
        torch = sys.modules.get("torch")
        torch_threads = torch.get_num_threads() if torch else 1
        largest = 0

        def room() -> int:
            return max(1, min(2 * threads, _PIXELS_IN_FLIGHT // largest)) if largest else 1

        def task(ref: Ref, side_by_side: int) -> Result:
            nonlocal largest
            if torch:  # Whole images side by side use the cores better than one image split between them.
                torch.get_num_threads()  # The first call on a thread would undo the setting below.
                torch.set_num_threads(max(1, torch_threads // side_by_side))
            image = self.images.read(ref)
            largest = max(largest, image.pixels.size)
            return work(ref, image)

        self.progress(stage, 0, len(refs))
        failures: list[Skipped] = []
        running: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(threads, "picksort")
        try:
            for done, ref in enumerate(refs):
                ahead = refs[done + len(running) : done + room()]
                side_by_side = min(threads, len(running) + len(ahead))
                running.extend(pool.submit(task, coming, side_by_side) for coming in ahead)
                try:
                    result = running.popleft().result()
                except BadImageError as error:
                    failures.append(Skipped(ref, str(error)))
                    if failures[-1] not in self.skipped:
                        self.skipped.append(failures[-1])
                else:
                    yield ref, result
                self.progress(stage, done + 1, len(refs))
        finally:
            pool.shutdown(cancel_futures=True)
            if torch:
                torch.set_num_threads(torch_threads)
        if refs and len(failures) == len(refs):
            raise PicksortError(f"No image could be used. {some_of(failures)}.")
