"""Refusing a job that would not fit in memory, and recognising one that did not."""

import os
from pathlib import Path

import psutil

from picksort.core.errors import PicksortError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_TORCH_WORDS = ("can't allocate memory", "not enough memory", "out of memory", "std::bad_alloc")


def free_memory() -> int:
    """The bytes that a job may take: what is free, within a container's limit and ``ulimit -v``."""
    texts = [Path(name).read_text().strip() for name in _CONTAINER_LIMITS if os.access(name, os.R_OK)]
    limits = [psutil.virtual_memory().available, *(int(text) for text in texts if text.isdecimal())]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(max(0, most - process.memory_info().vms))
    return min(limits)


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse at once ``what`` needs more bytes than are free. ``remedy`` is a sentence."""
    if needed > (free := free_memory()):
        raise PicksortError(
            f"{what} needs about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} is free. {remedy}"
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error is a failed allocation. torch raises those as plain ``RuntimeError``s."""
    said = isinstance(error, RuntimeError) and any(words in str(error) for words in _TORCH_WORDS)
    return said or isinstance(error, MemoryError)
