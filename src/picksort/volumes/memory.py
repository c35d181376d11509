"""Refusing a 3D job that would not fit in memory."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from picksort.core.errors import PicksortError

if TYPE_CHECKING:
    import torch

_BYTES_A_VOXEL = 330
"""The peak memory of a reconstruction, for each voxel of its box."""
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory(device: "torch.device | None") -> int:
    """The bytes that a job may take: what is free on the device, within a container's limit."""
    if device is not None and device.type == "cuda":
        import torch

        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    limits = [Path(name).read_text().strip() for name in _LIMITS if os.access(name, os.R_OK)]
    return min([psutil.virtual_memory().available, *(int(limit) for limit in limits if limit.isdecimal())])


def check_memory(
    box: int,
    device: "torch.device | None",
    bytes_a_voxel: int = _BYTES_A_VOXEL,
    remedy: str = "Extract the particles again with --rescale",
) -> None:
    """Refuse a box whose maps would not fit."""
    needed, free = bytes_a_voxel * box**3, free_memory(device)
    if needed > free:
        raise PicksortError(
            f"A box of {box} px needs about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} is free. "
            f"{remedy} {int((free / bytes_a_voxel) ** (1 / 3)) // 2 * 2} or less."
        )
