"""Saving and loading picking models."""

from pathlib import Path

import torch

from picksort.core.errors import PicksortError
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.models import read_model, write_model
from picksort.picking.methods.model import PickingModel

_KIND = "picker"


def write_picker(model: PickingModel, path: Path) -> None:
    """Write a model to a path from ``Outputs.stage``."""
    write_model(_KIND, *model.to_arrays(), path)


def load_picker(path: PathLike, device: str = "auto") -> PickingModel:
    """Read a model that ``pick`` saved."""
    settings, arrays = read_model(_KIND, Path(path))
    where = choose_device(device)
    try:
        model = PickingModel.from_arrays(settings, arrays, where)
        side = 2 * model.picker.halo + 2
        model.picker.score_map(torch.zeros(model.channels, side, side, device=where))
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise PicksortError(f"The model {path} is damaged: its parts do not fit together.") from error
    return model
