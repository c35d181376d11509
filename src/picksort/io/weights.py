"""Pretrained DINOv2 weights, from the Hugging Face hub or from a folder."""

import os
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from picksort.core.errors import PicksortError
from picksort.io.content import digest

HUB_MODEL = "facebook/dinov2-small"
HUB_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
HUB_DIGEST = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
"""The SHA-256 of that revision's weights, so that cached features are found without opening them."""
FOLDER_VARIABLE = "PICKSORT_DINOV2"

_FILE = "model.safetensors"
_LAST_NEEDED = "encoder.layer.11.mlp.fc2.weight"
_WAY_ROUND = (
    f'Give the folder of its {_FILE} with `weights`, or use `features="classic"`, which needs no download.'
)


class WeightsError(PicksortError):
    """The pretrained model cannot be had."""


def weights_file(folder: str | os.PathLike[str] | None = None) -> Path | None:
    """The weights in the given folder, or in that of ``PICKSORT_DINOV2``. None stands for the hub's."""
    folder = folder or os.environ.get(FOLDER_VARIABLE)
    if not folder:
        return None
    file = Path(folder) if Path(folder).is_file() else Path(folder) / _FILE
    if not file.is_file():
        raise WeightsError(f"The model {HUB_MODEL} is not in {folder}. {_WAY_ROUND}")
    return file


def weights_identity(file: Path | None) -> str:
    """What tells one set of weights from another: the start of their digest."""
    return (HUB_DIGEST if file is None else digest(file))[:16]


def read_weights(file: Path | None) -> dict[str, np.ndarray]:
    """The arrays of a weights file. With None, those of the hub's model, which is downloaded once (88 MB)."""
    file = file or _from_hub()
    try:
        arrays = safetensors.numpy.load_file(file)
    except (safetensors.SafetensorError, TypeError) as error:
        raise WeightsError(f"{file} cannot be read as the model {HUB_MODEL}. {_WAY_ROUND}") from error
    if np.shape(arrays.get(_LAST_NEEDED, ())) != (384, 1536) or "embeddings.register_tokens" in arrays:
        raise WeightsError(f"{file} does not hold the model {HUB_MODEL}. {_WAY_ROUND}")
    return arrays


def _from_hub() -> Path:
    import huggingface_hub

    try:
        cached = huggingface_hub.try_to_load_from_cache(HUB_MODEL, _FILE, revision=HUB_REVISION)
        if not isinstance(cached, str):
            cached = huggingface_hub.hf_hub_download(HUB_MODEL, _FILE, revision=HUB_REVISION)
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise WeightsError(
            f"The dinov2 features need the model {HUB_MODEL}, which could not be downloaded "
            f"({type(error).__name__}). {_WAY_ROUND}"
        ) from error
    if digest(cached) != HUB_DIGEST:
        raise WeightsError(
            f"{Path(cached).resolve()} is a damaged copy of {HUB_MODEL}. Delete it to download it again."
        )
    return Path(cached)
