"""``denoise``: images rebuilt from the textons that are learnt from them."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.core.stems import output_stems
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.imaging.enlarge import enlarge
from picksort.imaging.resample import to_shrunk
from picksort.io.image_set import Images, open_images
from picksort.io.images import Image
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.rasters import raster_suffix, write_raster
from picksort.picking.apply import diameter_in_pixels, magnification
from picksort.picking.examples import NO_MARKS, Examples, Marks, examples_notes, read_examples, sort_marks
from picksort.picking.maps import check_apart
from picksort.picking.methods.model import PickingModel
from picksort.picking.methods.texton.mixture import PATCHES, Denoiser, sample_patches, shrunk_image
from picksort.picking.models import carried_over, load_picker
from picksort.picking.size import estimate_diameter

_STUDIED = 4
"""With no examples, the textons are learnt from this many images, the first."""


class DenoiseResult(dict[Ref, Path | np.ndarray]):
    """A dictionary from each image to its new file or, where nothing was written, to its pixels.

    Pixels are float32, ``(h, w)`` or ``(c, h, w)``, in units of the local standard deviation.

    Attributes
    ----------
    diameter
        The particles' width that was used: pixels, or Å as ``"180A"``.
    notes, skipped
        Sentences on what was skipped, assumed or doubted; and the images that could not be used.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(90, 120), diameter=20))
    >>> picksort.denoise(micrograph.pixels, diameter=20).figures()
    {'images': 1, 'diameter': 20}
    """

    diameter: Size
    notes: list[str]
    skipped: list[Skipped]

    def figures(self) -> dict[str, Any]:
        """The number of images, and the diameter."""
        return {"images": len(self), "diameter": self.diameter}


def denoise(
    images: Images,
    examples: Examples | None = None,
    *,
    model: PathLike | PickingModel | None = None,
    diameter: Size | None = None,
    shrunk: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
    pixel_size: float | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> DenoiseResult:
    """Flatten and denoise images with textons, learnt around examples or, with none, anywhere in the images.

    Parameters
    ----------
    images, examples
        As for ``pick``.
    model
        A picker or its file, whose diameter is used.
    diameter
        The particles' width in pixels, or in Å as ``"180A"``. Examples or a model can supply it.
    shrunk
        Keep the working scale, where a particle is at most 20 pixels wide, in place of the input's size.
    out, overwrite
        A folder to write to, and whether files that picksort did not write may be replaced.
    pixel_size, device, seed, progress
        As for ``pick``.

    Returns
    -------
    DenoiseResult
        A dictionary from each image to its new file or, without ``out``, to its pixels.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(90, 120), diameter=20))
    >>> (pixels,) = picksort.denoise(micrograph.pixels, diameter=20).values()
    >>> pixels.shape
    (90, 120)
    """
    if examples is not None and model is not None:
        raise PicksortError("Give `examples` or `model`, not both.")
    runner, files, result = Runner(open_images(images, pixel_size), progress), {}, DenoiseResult()
    with Outputs(overwrite) as outputs:
        if out is not None:
            check_apart(out, runner.images.refs)
            stems = output_stems(runner.images.refs)
            files = {ref: Path(out, stem + raster_suffix(ref.image)) for ref, stem in stems.items()}
            outputs.check(*files.values())
        table = read_examples(examples, runner.images)
        marks = sort_marks(table, seed)
        scale, notes = _scale(runner, marks, model, diameter)
        denoiser = _learn(runner, marks, scale, choose_device(device), seed)
        for ref, image in runner.run(partial(_denoise_image, denoiser, scale, shrunk), "Denoising"):
            if files:
                write_raster(image.pixels, outputs.stage(files[ref]), image.pixel_size)
                result[ref] = files[ref]
            else:
                result[ref] = image.pixels[0] if len(image.pixels) == 1 else image.pixels
    result.diameter, result.skipped = scale.size, runner.skipped
    result.notes = runner.notes(examples_notes(table, runner), notes)
    return result


@dataclass(frozen=True)
class _Scale:
    """The particles' size, and the pixel size that a size in pixels refers to."""

    size: Size
    pixel_size: float | None

    def shrink(self, image: Image) -> tuple[torch.Tensor, float]:
        size = self.size
        if not in_angstroms(size):
            size = to_pixels(size) * magnification(image, self.pixel_size)
        return shrunk_image(image.pixels, diameter_in_pixels(size, image.pixel_size))


def _scale(
    runner: Runner, marks: dict[Ref, Marks], saved: PathLike | PickingModel | None, diameter: Size | None
) -> tuple[_Scale, list[str]]:
    pixel_size = runner.first_pixel_size(list(marks) or None)
    if diameter is not None:
        diameter_in_pixels(diameter, pixel_size)
        return _Scale(diameter, pixel_size), []
    if saved is not None:
        model, notes = carried_over(
            saved if isinstance(saved, PickingModel) else load_picker(saved), runner, None
        )
        return _Scale(model.diameter, pixel_size), notes
    if not marks:
        raise PicksortError("Give `examples` or a `model`, or else the particles' `diameter`.")
    estimate = estimate_diameter(runner, marks, pixel_size)
    return _Scale(estimate.diameter, pixel_size), estimate.notes


def _learn(
    runner: Runner, marks: dict[Ref, Marks], scale: _Scale, device: torch.device, seed: int
) -> Denoiser:
    marked = [ref for ref, own in marks.items() if len(own.examples)]
    count = len(marked) or min(_STUDIED, len(runner.images.refs))

    def sample(ref: Ref, image: Image) -> torch.Tensor:
        own = marks.get(ref, NO_MARKS)
        own.check_inside(ref, image.pixels.shape)
        working, factor = scale.shrink(image)
        places = to_shrunk(own.examples, factor)
        return sample_patches(working, places, -(-PATCHES // count), np.random.default_rng(seed))

    patches = [own for _, own in islice(runner.run(sample, "Learning textons", marked or None), count)]
    diameter = to_pixels(scale.size, scale.pixel_size)
    return Denoiser.learn(torch.cat(patches).to(device), diameter, np.random.default_rng(seed))


def _denoise_image(denoiser: Denoiser, scale: _Scale, shrunk: bool, ref: Ref, image: Image) -> Image:
    working, factor = scale.shrink(image)
    denoised = denoiser.apply(working)
    if shrunk:
        return Image(denoised.numpy(), image.pixel_size and image.pixel_size * factor)
    return Image(enlarge(denoised, image.pixels.shape, factor, (factor - 1) / 2).numpy(), image.pixel_size)
