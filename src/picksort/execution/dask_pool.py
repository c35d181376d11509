"""Carrying out the runner's tasks on Dask workers."""

import math
import pickle
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cloudpickle
from distributed import CancelledError, KilledWorker

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.execution.tasks import Done, Work

_TASKS_PER_THREAD = 3
_RECOUNT_SECONDS = 2
"""Workers come and go."""


class _SentWork:
    """A pass as bytes, which each worker receives and unpacks once."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._work: Work | None = None

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _SentWork, (self._packed,)

    def run(self, packed_refs: bytes) -> Done:
        """On a worker: do one task. The references come as bytes too, or Dask would search them for futures."""
        self._work = self._work or pickle.loads(self._packed)
        if torch := sys.modules.get("torch"):
            torch.get_num_threads()  # A thread's first such call would undo the next line.
            torch.set_num_threads(1)  # A worker's threads each take an image.
        return self._work(pickle.loads(packed_refs))


class DaskPool:
    """Sends the work once, and then only the references of each task."""

    task_seconds = 0.6

    def __init__(self, client: Any, work: Work) -> None:
        self._client, self._pending, self._counted_at, self._threads = client, set[Any](), -math.inf, 0
        # A task, unlike scattered data, is kept by the scheduler, so it outlives any worker.
        self._work = client.submit(_SentWork, cloudpickle.dumps(work), pure=False)

    def room(self) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_SECONDS or not self._threads:
            self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return _TASKS_PER_THREAD * max(self._threads, 1)

    def submit(self, refs: Sequence[Ref], alone: bool = False) -> Callable[[], Done]:
        future = self._client.submit(
            _SentWork.run, self._work, pickle.dumps(refs), pure=False, fifo_timeout="0 ms"
        )
        self._pending.add(future)
        return partial(self._wait, future, refs, alone)

    def _wait(self, future: Any, refs: Sequence[Ref], alone: bool) -> Done:
        try:
            return future.result()
        except KilledWorker:
            if alone:
                return Done([BadImageError("every worker that tried it died, perhaps for lack of memory")])
            # Dask blames all that a dying worker held. So each image is tried again with nothing else under way.
            for other in self._pending:
                other.exception()
            return Done([self.submit([ref], alone=True)().results[0] for ref in refs])
        except CancelledError as error:
            raise PicksortError(
                "The Dask scheduler was lost. Run the same command again to go on."
            ) from error
        finally:
            self._pending.discard(future)

    def close(self) -> None:
        for future in (*self._pending, self._work):
            future.release()
