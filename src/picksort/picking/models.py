"""Saving and loading picking models, and carrying one over to other images."""

from dataclasses import replace
from pathlib import Path

import torch

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.models import read_model, write_model
from picksort.picking.apply import diameter_in_pixels
from picksort.picking.methods.model import PickingModel

_KIND = "picker"


def write_picker(model: PickingModel, path: Path) -> None:
    """Write a model to a path from ``Outputs.stage``."""
    write_model(_KIND, *model.to_arrays(), path)


def load_picker(path: PathLike, device: str = "auto") -> PickingModel:
    """Read a model that ``pick`` saved. Loading it runs no code.

    Parameters
    ----------
    path
        The file that ``save_model`` named.
    device
        Where the model will run: ``"auto"``, ``"cpu"`` or ``"cuda"``.

    Returns
    -------
    PickingModel
        What ``pick`` and ``denoise`` take as ``model``. It has the ``method``, the ``diameter`` in pixels, the
        ``pixel_size`` in Å or None, the ``contrast``, the ``threshold``, and the ``margin`` in diameters.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(200, 280), diameter=20, snr=1.0))
    >>> picks = picksort.pick(micrograph.pixels, diameter=20, method="blob", save_model="blob.safetensors")
    >>> model = picksort.load_picker("blob.safetensors")
    >>> model.diameter, picksort.pick(micrograph.pixels, model=model).equals(picks)
    (20.0, True)
    """
    settings, arrays = read_model(_KIND, Path(path))
    where = choose_device(device)
    try:
        model = PickingModel.from_arrays(settings, arrays, where)
        side = 2 * model.picker.halo + 2
        model.picker.score_map(torch.zeros(model.channels, side, side, device=where))
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise PicksortError(f"The model {path} is damaged: its parts do not fit together.") from error
    return model


def carried_over(model: PickingModel, runner: Runner, size: Size | None) -> tuple[PickingModel, list[str]]:
    """A model set to the diameter that its particles have in the runner's images, and notes on what was assumed."""
    pixel_size = runner.first_pixel_size()
    if size is not None:
        return replace(model, diameter=diameter_in_pixels(size, pixel_size), pixel_size=pixel_size), []
    if pixel_size and model.pixel_size:
        diameter = diameter_in_pixels(model.diameter * (model.pixel_size / pixel_size), None)
        return replace(model, diameter=diameter, pixel_size=pixel_size), []
    return model, [
        f"The model's diameter of {model.diameter:.4g} px was kept, as its images and these do not both record "
        "a pixel size."
    ]
