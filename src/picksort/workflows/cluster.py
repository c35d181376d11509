"""Sending the runner's bulk passes to Dask workers."""

import logging
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from picksort.core.cores import core_count
from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.workflows.images import ImageSet
from picksort.workflows.lanes import Outcome, Work, remote_lanes

MOST_WORKERS = 512
_LOOPBACK = "127.0.0.1"
_TASKS_PER_THREAD = 4
_RECOUNT_EVERY = 64
# By default a worker hands freed memory back to the system at once, and then faults it in again for every image.
_LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ": {
        "OMP_NUM_THREADS": 1,
        "MKL_NUM_THREADS": 1,
        "OPENBLAS_NUM_THREADS": 1,
    },
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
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


class _Job:
    """A pass's images and function, as bytes that each worker receives and unpacks once."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._unpacked: tuple[ImageSet, Work] | None = None

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Job, (self._packed,)

    def run(self, ref: Ref) -> Any:
        """On a worker: read one image and work on it. A refusal is a result, which the worker does not log."""
        self._unpacked = self._unpacked or pickle.loads(self._packed)
        images, work = self._unpacked
        if torch := sys.modules.get("torch"):
            torch.get_num_threads()
            torch.set_num_threads(1)  # A worker's threads each take an image.
        try:
            return work(ref, images.read(ref))
        except PicksortError as error:
            return error


class _DaskLanes:
    def __init__(self, client: Any, images: ImageSet, work: Work) -> None:
        import cloudpickle

        self._client, self._pending, self._asked, self._threads = client, set[Any](), 0, 0
        # A task, unlike scattered data, is kept by the scheduler, so it outlives any worker.
        self._job = client.submit(_Job, cloudpickle.dumps((images, work)), pure=False)

    def room(self) -> int:
        if self._asked % _RECOUNT_EVERY == 0 or not self._threads:  # Workers come and go.
            self._threads = sum(self._client.nthreads().values())
        self._asked += 1
        return _TASKS_PER_THREAD * max(self._threads, 1)

    def submit(self, ref: Ref) -> Outcome:
        future = self._client.submit(_Job.run, self._job, ref, pure=False, fifo_timeout="0 ms")
        self._pending.add(future)
        return partial(self._outcome, future)

    def _outcome(self, future: Any) -> Any:
        from distributed import CancelledError, KilledWorker

        try:
            result = future.result()
        except KilledWorker as error:
            raise BadImageError("every worker that tried it died, perhaps for lack of memory") from error
        except CancelledError as error:
            raise PicksortError(
                "The Dask scheduler was lost. Run the same command again to go on."
            ) from error
        finally:
            self._pending.discard(future)
        if isinstance(result, PicksortError):
            raise result
        return result

    def close(self) -> None:
        for future in (*self._pending, self._job):
            future.release()
