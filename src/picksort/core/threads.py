"""Whole pieces of work side by side, which uses the cores better than splitting each small operation."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from picksort.core.cores import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST = 8


class Threads:
    """A thread for each core, up to eight and to ``most``. They share torch's threads, and BLAS gets one each."""

    def __init__(self, most: int = _MOST) -> None:
        self.count = max(1, min(core_count(), _MOST, most))
        self._torch = sys.modules.get("torch")
        self._torch_threads = self._torch.get_num_threads() if self._torch else 1
        self._blas = threadpool_limits(1, "blas")
        self._pool = ThreadPoolExecutor(self.count, "picksort")

    def submit(self, work: Callable[[], Result], at_once: int) -> Future[Result]:
        """Start a piece of work, of which ``at_once`` will be under way."""
        return self._pool.submit(self._run, work, max(1, self._torch_threads // min(at_once, self.count)))

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Start on all the items, and give their results in order."""
        pieces = [partial(work, item) for item in items]
        return map(Future.result, [self.submit(piece, len(pieces)) for piece in pieces])

    def _run(self, work: Callable[[], Result], share: int) -> Result:
        if self._torch and self._torch.get_num_threads() != share:
            self._torch.set_num_threads(share)
        return work()

    def close(self) -> None:
        """Drop what has not started, wait for the rest, and give the libraries their threads back."""
        self._pool.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()
        if self._torch:
            self._torch.set_num_threads(self._torch_threads)
