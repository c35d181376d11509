"""How many cores this process has been given. It loads no numerical library, so it can limit them first."""

import math
import os
from pathlib import Path

# OpenMP, then Slurm, PBS, LSF and Grid Engine.
_GRANTS = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK", "NCPUS", "LSB_DJOB_NUMPROC", "NSLOTS")
_POOLS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def _visible() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def core_count() -> int:
    """What the user or a scheduler grants; else the cores in reach, within a container's quota."""
    for name in _GRANTS:
        if (value := os.environ.get(name, "")).isdecimal() and int(value):
            return int(value)
    quota, period = _QUOTA.read_text().split() if os.access(_QUOTA, os.R_OK) else ("max", "")
    return _visible() if quota == "max" else min(_visible(), math.ceil(int(quota) / int(period)))


def limit_thread_pools() -> None:
    """Hold torch, BLAS and numba to the granted cores. It acts on libraries that are loaded afterwards."""
    if core_count() < (os.cpu_count() or 1):
        for name in _POOLS:
            os.environ.setdefault(name, str(core_count()))
