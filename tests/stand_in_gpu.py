"""A stand-in for a CUDA device. It computes on the CPU, but keeps torch's rules about where tensors live.

It finds a tensor that is left on the wrong device, and runs the code with a GPU's batch sizes. It cannot show what
CUDA's own kernels do.
"""

import threading
from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode

GPU, CPU = torch.device("cuda"), torch.device("cpu")
_FREE_BYTES = 8 << 30
_CROSSING = {"copy_", "__setitem__", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "__set__"}
"""What may take its other arguments from either device."""
_FLOATS_ONLY = {"matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "tensordot", "conv2d"}


def _tensors(value):
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return [tensor for part in value for tensor in _tensors(part)] if isinstance(value, list | tuple) else []


def _is_there(tensor):
    """The mark is on the storage, so views and in-place results have it too."""
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _placed(result, there):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_gpu = there
    return result


def _destination(name, args, kwargs):
    """Where a call asks for its result, if it does; and its arguments, with the CPU in that place."""
    if kwargs.get("device") is not None:
        return torch.device(kwargs["device"]).type == "cuda", args, kwargs | {"device": CPU}
    if name == "to" and len(args) > 1 and isinstance(args[1], str | torch.device):
        return torch.device(args[1]).type == "cuda", (args[0], CPU, *args[2:]), kwargs
    if name == "to" and len(args) > 1 and isinstance(args[1], torch.Tensor):
        return _is_there(args[1]), args, kwargs
    return False if name == "cpu" else None, args, kwargs


def _check(name, args, kwargs, tensors):
    """Refuse what CUDA would, in a call that has a tensor on the device."""
    if name in ("numpy", "__array__"):
        raise TypeError("A tensor on the GPU cannot be read by numpy.")
    if name in _FLOATS_ONLY and not (tensors[0].is_floating_point() or tensors[0].is_complex()):
        raise RuntimeError(f"CUDA has no {name} for integers.")
    if name in ("__getitem__", "__setitem__") and not _is_there(args[0]):
        if any(_is_there(index) and index.ndim for index in _tensors(args[1])):
            raise RuntimeError("A tensor on the CPU is indexed by one on the GPU.")
    elif name not in (*_CROSSING, "__getitem__"):
        scalars_allowed = name not in ("stack", "cat")
        if kwargs.get("generator") or any(
            not _is_there(t) and (t.ndim or not scalars_allowed) for t in tensors
        ):
            raise RuntimeError(f"{name} has tensors on both the GPU and the CPU.")
    put = _tensors(args[2]) if name == "__setitem__" and _tensors(args[1]) else []
    if any(value.ndim and _is_there(value) != _is_there(args[0]) for value in put):
        raise RuntimeError("Values from the other device are put at a tensor's indices.")


class _Rules(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__" and function.__self__ is torch.Tensor.device:
            return GPU if _is_there(args[0]) else CPU
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs)
        there, args, kwargs = _destination(name, args, kwargs)
        tensors = _tensors([args, kwargs])
        if there is not None:
            if there and kwargs.get("generator"):
                raise RuntimeError("A generator of the CPU cannot fill a tensor on the GPU.")
            result = function(*args, **kwargs)
            return result if _is_there(result) == there else _placed(result.clone(), there)
        if not any(map(_is_there, tensors)):
            return function(*args, **kwargs)
        _check(name, args, kwargs, tensors)
        result = function(*args, **kwargs)
        return result if name == "copy_" else _placed(result, name != "__getitem__" or _is_there(args[0]))


@contextmanager
def stand_in_gpu():
    """Within the block, this thread and those that it starts see one CUDA device."""
    run = threading.Thread.run

    def run_by_the_rules(thread):
        with _Rules():
            run(thread)

    with pytest.MonkeyPatch.context() as patch, _Rules():
        patch.setattr(threading.Thread, "run", run_by_the_rules)
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch.cuda, "is_bf16_supported", lambda **_: torch.cpu._is_avx512_bf16_supported())
        patch.setattr(torch.cuda, "mem_get_info", lambda *_: (_FREE_BYTES, _FREE_BYTES))
        patch.setattr(torch.cuda, "memory_reserved", lambda *_: 0)
        yield
