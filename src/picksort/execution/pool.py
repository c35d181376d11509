"""Where the runner's tasks are carried out. This file has the default: threads of this process."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Protocol

from picksort.core.reference import Ref
from picksort.core.threads import Threads
from picksort.execution.tasks import Done, Work

_PIXELS_IN_FLIGHT = 128_000_000


class Pool(Protocol):
    """Carries out the tasks of one pass."""

    task_seconds: float
    """How long a task should take: far longer than handing it over, but short enough to stop at once."""

    def room(self) -> int:
        """How many tasks should be under way."""

    def submit(self, refs: Sequence[Ref]) -> Callable[[], Done]:
        """Start a task, and give the function that waits for it."""

    def close(self) -> None:
        """Drop what has not started."""


remote_pool: ContextVar[Callable[[Work], Pool] | None] = ContextVar("remote_pool", default=None)
"""Set inside ``with picksort.cluster(...)``."""


class ThreadPool:
    """Fewer images are under way when they are large, and then each gets more of torch's threads."""

    task_seconds = 0.25

    def __init__(self, work: Work, count: int) -> None:
        self._work, self._threads, self._largest = work, Threads(count), 0

    def room(self) -> int:
        fitting = _PIXELS_IN_FLIGHT // self._largest if self._largest else 1
        return max(1, min(2 * self._threads.count, fitting))

    def submit(self, refs: Sequence[Ref]) -> Callable[[], Done]:
        return self._threads.submit(partial(self._task, refs), self.room()).result

    def _task(self, refs: Sequence[Ref]) -> Done:
        done = self._work(refs)
        self._largest = max(self._largest, done.pixels)
        return done

    def close(self) -> None:
        self._threads.close()
