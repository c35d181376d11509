"""Where tensors live."""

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
