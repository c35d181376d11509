"""What is checked and settled before any 3D work starts."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch

from picksort.core.errors import PicksortError
from picksort.formats.particles import ParticleTable
from picksort.formats.volumes import read_halves

_BYTES_A_VOXEL = 330
"""The peak memory of a reconstruction, for each voxel of its box."""
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory(device: torch.device) -> int:
    """The bytes that a job may take: what is free on the device, within a container's limit."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[1]
    limits = [Path(name).read_text().strip() for name in _LIMITS if os.access(name, os.R_OK)]
    return min([psutil.virtual_memory().available, *(int(limit) for limit in limits if limit.isdecimal())])


def check_memory(
    box: int,
    device: torch.device,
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


def random_halves(identities: np.ndarray, seed: int) -> np.ndarray:
    """0 or 1 for each row. Rows of one identity fall in the same half, or the halves would share their noise."""
    numbers, distinct = pd.factorize(identities)
    return np.random.default_rng([seed, 5]).permutation(len(distinct))[numbers] % 2


def halves_of(particles: ParticleTable, seed: int, least: int) -> tuple[np.ndarray, bool]:
    """Each particle's half, and whether the file gave it. Each half must have ``least`` particles."""
    given, members = read_halves(particles), particles.members
    halves = (
        random_halves(members.groupby(["stack", "index"]).ngroup().to_numpy(), seed)
        if given is None
        else given
    )
    if (sizes := np.bincount(halves, minlength=2)).min() < least:
        raise PicksortError(
            f"{particles.path} has too few particles: its halves hold {sizes[0]} and {sizes[1]}, "
            f"and each needs at least {least}."
        )
    return halves, given is not None
