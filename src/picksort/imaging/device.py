"""Where tensors live, and the precision and the batches that suit it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from picksort.core.errors import PicksortError


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Turn ``auto``, ``cpu``, ``cuda`` or ``cuda:N`` into a device. ``auto`` takes CUDA when present."""
    name = str(name).lower()
    count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda" if count else "cpu")
    known = ["cpu", *(["cuda"] if count else []), *(f"cuda:{index}" for index in range(count))]
    if name not in known:
        raise PicksortError(f"There is no device '{name}' here. Choose from: auto, {', '.join(known)}.")
    return torch.device(name)


def fast_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it, which is two or three times as fast; else float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to the calling thread."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def _share_bytes(device: torch.device) -> int:
    """What one batch may take of a GPU's free memory. Eight threads may each have one under way."""
    return torch.cuda.mem_get_info(device)[0] // 16


def batch_size(device: torch.device, bytes_each: float, on_cpu: int) -> int:
    """How many items to take at once: ``on_cpu``, or on a GPU as many as its free memory allows.

    The count is a power of two, so that a small change in free memory seldom changes a result.
    """
    if device.type != "cuda":
        return on_cpu
    return 1 << (max(int(_share_bytes(device) / bytes_each), 1).bit_length() - 1)
