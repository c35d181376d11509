"""``denoise``: images rebuilt from the central pixels of their nearest textons."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import Size
from picksort.core.stems import output_stems
from picksort.execution.runner import Runner
from picksort.imaging.enlarge import enlarge
from picksort.io.image_set import Images, open_images
from picksort.io.images import Image
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.rasters import raster_suffix, write_raster
from picksort.picking.apply import diameter_in, diameter_in_pixels
from picksort.picking.examples import Examples, examples_notes, read_examples, sort_marks
from picksort.picking.lesson import LessonReader
from picksort.picking.maps import check_apart
from picksort.picking.methods.model import PickingModel
from picksort.picking.methods.preparation import with_channels, working_image
from picksort.picking.methods.texton.codebook import learn_codebook
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.picking.models import carried_over, load_picker
from picksort.picking.size import estimate_diameter
from picksort.picking.train import new_picker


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
        A model of the method ``texton``, whose textons are used.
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
        if model is None:
            denoiser = _learn_textons(runner, examples, diameter, device, seed)
        else:
            denoiser = _textons_of(model, runner, diameter, device)
        for ref, image in runner.map(partial(_denoise_image, denoiser, shrunk), "Denoising"):
            if files:
                write_raster(image.pixels, outputs.stage(files[ref]), image.pixel_size)
                result[ref] = files[ref]
            else:
                result[ref] = image.pixels[0] if len(image.pixels) == 1 else image.pixels
    result.diameter, result.notes, result.skipped = (
        denoiser.size,
        runner.notes(denoiser.notes),
        runner.skipped,
    )
    return result


@dataclass(frozen=True)
class _Denoiser:
    """Textons, and the size of the particles in the images to apply them to."""

    picker: TextonPicker
    size: Size
    notes: list[str]

    def views(self, image: Image) -> tuple[dict[str, np.ndarray], float]:
        diameter = diameter_in(image, self.size, self.picker)
        channels = self.picker.codebook.textons.shape[1]
        views = self.picker.views(with_channels(working_image(self.picker, image.pixels, diameter), channels))
        return {name: view.numpy() for name, view in views.items()}, diameter / self.picker.diameter


def _learn_textons(
    runner: Runner, examples: Examples | None, diameter: Size | None, device: str = "auto", seed: int = 0
) -> _Denoiser:
    table = read_examples(examples, runner.images)
    marks = sort_marks(table, seed)
    if diameter is None and not marks:
        raise PicksortError("Give `examples` or a `model`, or else the particles' `diameter`.")
    pixel_size = runner.first_pixel_size(list(marks) or None)
    size = diameter or estimate_diameter(runner, marks, pixel_size).diameter
    picker = new_picker("texton", diameter_in_pixels(size, pixel_size), device)
    assert isinstance(picker, TextonPicker)
    lesson = LessonReader(runner, picker, size, None).plain(marks, seed)
    picker.codebook = learn_codebook(lesson, picker.diameter, picker.device)
    return _Denoiser(picker, size, examples_notes(table, runner))


def _textons_of(
    saved: PathLike | PickingModel, runner: Runner, diameter: Size | None, device: str
) -> _Denoiser:
    model = saved if isinstance(saved, PickingModel) else load_picker(saved, device)
    if not isinstance(model.picker, TextonPicker):
        raise PicksortError(
            f"The model's method is {model.method}, which has no textons. Give `diameter` instead."
        )
    scaled, notes = carried_over(model, runner, diameter)
    return _Denoiser(model.picker, diameter or scaled.diameter, notes)


def texton_views(
    pixels: np.ndarray, diameter: float, model: PickingModel | None = None
) -> tuple[dict[str, np.ndarray], float]:
    """One image ``normalised``, ``denoised`` and as ``textons``, each ``(c, h, w)``, and their shrink factor.

    The textons are those of a texton model, or else are learnt from the image.
    """
    runner = Runner(open_images(pixels))
    if model is not None and isinstance(model.picker, TextonPicker):
        denoiser = _Denoiser(model.picker, diameter, [])
    else:
        denoiser = _learn_textons(runner, None, diameter)
    return denoiser.views(runner.images.read(runner.images.refs[0]))


def _denoise_image(denoiser: _Denoiser, shrunk: bool, ref: Ref, image: Image) -> Image:
    views, factor = denoiser.views(image)
    if shrunk:
        return Image(views["denoised"], image.pixel_size and image.pixel_size * factor)
    whole = enlarge(torch.from_numpy(views["denoised"]), image.pixels.shape, factor, (factor - 1) / 2)
    return Image(whole.numpy(), image.pixel_size)
