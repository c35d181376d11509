"""Model files: arrays in safetensors, with JSON metadata and a format version. Loading one runs no code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from picksort.core.errors import PicksortError

FORMAT_VERSION = 1


def write_model(kind: str, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray], path: Path) -> None:
    """Write a model of a ``kind``, such as ``picker``. ``settings`` must be JSON."""
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format_version": FORMAT_VERSION, "kind": kind, "settings": dict(settings)}
    header["checksum"] = _checksum(header["settings"], tensors)
    path.write_bytes(safetensors.numpy.save(tensors, metadata={"picksort": json.dumps(header)}))


def read_model(kind: str, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The settings and arrays of a model file, which must be of this ``kind``."""
    if not path.is_file():
        raise PicksortError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["picksort"])
            if header["format_version"] > FORMAT_VERSION:
                raise PicksortError(f"{path} was saved by a newer picksort. Upgrade to read it.")
            if header["kind"] != kind:
                raise PicksortError(f"{path} holds a {header['kind']} model; this needs a {kind} model.")
            settings = dict(header["settings"])
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise PicksortError(f"{path} is not a picksort model, or it is damaged.") from error
    if "checksum" in header and header["checksum"] != _checksum(settings, arrays):  # 0.1.0 wrote none.
        raise PicksortError(
            f"{path} is damaged: it has changed since it was saved. Use a copy, or train again."
        )
    return settings, arrays


def _checksum(settings: object, arrays: Mapping[str, np.ndarray]) -> int:
    total = zlib.crc32(json.dumps(settings).encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return total
