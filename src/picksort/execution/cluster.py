"""Starting or joining a Dask cluster, for the runner's bulk passes."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from picksort.core.cores import core_count
from picksort.core.errors import PicksortError
from picksort.execution.pool import remote_pool

MOST_WORKERS = 512
_LOOPBACK = "127.0.0.1"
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

    Yields
    ------
    distributed.Client or None
        None if neither argument is given: the work then stays in this process. The results are the same.

    Examples
    --------
    >>> import picksort
    >>> with picksort.cluster(workers=1) as client:
    ...     len(client.nthreads())
    1
    """
    if workers is None and scheduler is None:
        yield None
        return
    if workers is not None and scheduler is not None:
        raise PicksortError("Give `workers` or `scheduler`, not both.")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise PicksortError(f"The number of workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    try:
        import dask
        from distributed import Client

        from picksort.execution.dask_pool import DaskPool
    except ImportError as error:
        raise PicksortError("Workers need Dask: pip install distributed cryptography") from error
    with ExitStack() as stack:
        if workers is not None:
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            scheduler = stack.enter_context(_local_cluster(workers))
        try:
            own = not isinstance(scheduler, Client)
            client = stack.enter_context(Client(scheduler, set_as_default=False)) if own else scheduler
        except (OSError, ValueError) as error:
            raise PicksortError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        stack.callback(remote_pool.reset, remote_pool.set(partial(DaskPool, client)))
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
