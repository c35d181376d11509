"""Where the runner's tasks are carried out. This file has the default: threads of this process."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Protocol

from threadpoolctl import threadpool_limits

from picksort.core.cores import core_count
from picksort.core.reference import Ref
from picksort.workflows.tasks import Done, Job

_MOST_THREADS = 8
_PIXELS_IN_FLIGHT = 128_000_000


class Lanes(Protocol):
    """Carries out the tasks of one job."""

    task_seconds: float
    """How long a task should take: far longer than handing it over, but short enough to stop at once."""

    def room(self) -> int:
        """How many tasks should be under way."""

    def submit(self, refs: Sequence[Ref]) -> Callable[[], Done]:
        """Start a task, and give the function that waits for it."""

    def close(self) -> None:
        """Drop what has not started."""


remote_lanes: ContextVar[Callable[[Job], Lanes] | None] = ContextVar("remote_lanes", default=None)
"""Set inside ``with picksort.cluster(...)``."""


class ThreadLanes:
    """Whole images side by side, which uses the cores better than one image split between them.

    Fewer are under way when they are large, and then each gets more of torch's threads.
    """

    task_seconds = 0.25

    def __init__(self, job: Job, count: int) -> None:
        self._job, self._largest = job, 0
        self._threads = max(1, min(core_count(), _MOST_THREADS, count))
        self._torch = sys.modules.get("torch")
        self._torch_threads = self._torch.get_num_threads() if self._torch else 1
        self._blas = threadpool_limits(1, "blas")
        self._pool = ThreadPoolExecutor(self._threads, "picksort")

    def room(self) -> int:
        return max(1, min(2 * self._threads, _PIXELS_IN_FLIGHT // self._largest)) if self._largest else 1

    def submit(self, refs: Sequence[Ref]) -> Callable[[], Done]:
        return self._pool.submit(self._task, refs, min(self._threads, self.room())).result

    def _task(self, refs: Sequence[Ref], side_by_side: int) -> Done:
        share = max(1, self._torch_threads // side_by_side)
        if self._torch and self._torch.get_num_threads() != share:
            self._torch.set_num_threads(share)
        done = self._job(refs)
        self._largest = max(self._largest, done.pixels)
        return done

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()
        if self._torch:
            self._torch.set_num_threads(self._torch_threads)
