"""Sending the runner's bulk passes to Dask workers."""

import logging
import math
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from picksort.core.cores import core_count
from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.workflows.lanes import remote_lanes
from picksort.workflows.tasks import Done, Job

MOST_WORKERS = 512
_LOOPBACK = "127.0.0.1"
_TASKS_PER_THREAD = 3
_RECOUNT_SECONDS = 2
"""Workers come and go."""
# By default a worker hands freed memory back to the system at once, and then faults it in again for every image.
_LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ": {
        "OMP_NUM_THREADS": 1,
        "MKL_NUM_THREADS": 1,
        "OPENBLAS_NUM_THREADS": 1,
    },
    "distributed.worker.profile.enabled": False,
    # Dask's watch on itself would take 3% of a core from the workers.
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.memory.monitor-interval": "10s",
    "distributed.scheduler.active-memory-manager.start": False,
}


@contextmanager
def cluster(workers: int | None = None, scheduler: Any = None) -> Iterator[Any]:
    """Inside this block, the per-image work of picking, CTF fits, extraction and features runs on Dask.

    Parameters
    ----------
    workers
        Start this many worker processes here, which share out the cores and the GPUs. They listen on
        loopback only, and accept only this process's own TLS certificate.
    scheduler
        Or use an existing cluster: its scheduler's address, a Dask cluster object, or a ``Client``. Its
        workers need picksort, and must see the images at the same paths.

    Yields the Dask client. Results equal those of a run in this process.
    """
    if (workers is None) == (scheduler is None):
        raise PicksortError("Give --workers or --scheduler, not both.")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise PicksortError(f"The number of workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise PicksortError("Workers need Dask. Install it with the extra: picksort[cluster]") from error
    with ExitStack() as stack:
        if workers is not None:
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            scheduler = stack.enter_context(_local_cluster(workers))
        try:
            own = not isinstance(scheduler, Client)
            client = stack.enter_context(Client(scheduler, set_as_default=False)) if own else scheduler
        except (OSError, ValueError) as error:
            raise PicksortError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        stack.callback(remote_lanes.reset, remote_lanes.set(partial(_DaskLanes, client)))
        yield client


def gpu_of_each(workers: int, gpus: int) -> list[dict[str, str]]:
    """For each local worker, the environment in which it sees only its own GPU, taken in turn."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")[:gpus]
    return [{"CUDA_VISIBLE_DEVICES": visible[index % gpus]} if gpus else {} for index in range(workers)]


def _local_cluster(workers: int) -> Any:
    import torch
    from distributed import Nanny, Scheduler, Security, SpecCluster

    security = Security.temporary()
    # Dask serves its health pages even with no dashboard, by default on every interface.
    common = {
        "host": _LOOPBACK,
        "protocol": "tls",
        "security": security,
        "dashboard_address": f"{_LOOPBACK}:0",
    }
    each = common | {
        "nthreads": max(1, core_count() // workers),
        "memory_limit": 0,
        "silence_logs": logging.ERROR,
    }
    environments = gpu_of_each(workers, torch.cuda.device_count())
    return SpecCluster(
        {index: {"cls": Nanny, "options": each | {"env": env}} for index, env in enumerate(environments)},
        {"cls": Scheduler, "options": common | {"port": 0, "dashboard": False}},
        security=security,
        silence_logs=logging.ERROR,
    )


class _SentJob:
    """A job as bytes, which each worker receives and unpacks once."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._job: Job | None = None

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _SentJob, (self._packed,)

    def run(self, packed_refs: bytes) -> Done:
        """On a worker: do one task. The references come as bytes too, or Dask would search them for futures."""
        self._job = self._job or pickle.loads(self._packed)
        if torch := sys.modules.get("torch"):
            torch.get_num_threads()  # A thread's first such call would undo the next line.
            torch.set_num_threads(1)  # A worker's threads each take an image.
        return self._job(pickle.loads(packed_refs))


class _DaskLanes:
    task_seconds = 0.6

    def __init__(self, client: Any, job: Job) -> None:
        import cloudpickle

        self._client, self._pending, self._counted_at, self._threads = client, set[Any](), -math.inf, 0
        # A task, unlike scattered data, is kept by the scheduler, so it outlives any worker.
        self._job = client.submit(_SentJob, cloudpickle.dumps(job), pure=False)

    def room(self) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_SECONDS or not self._threads:
            self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return _TASKS_PER_THREAD * max(self._threads, 1)

    def submit(self, refs: Sequence[Ref], alone: bool = False) -> Callable[[], Done]:
        future = self._client.submit(
            _SentJob.run, self._job, pickle.dumps(refs), pure=False, fifo_timeout="0 ms"
        )
        self._pending.add(future)
        return partial(self._wait, future, refs, alone)

    def _wait(self, future: Any, refs: Sequence[Ref], alone: bool) -> Done:
        from distributed import CancelledError, KilledWorker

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
        for future in (*self._pending, self._job):
            future.release()
