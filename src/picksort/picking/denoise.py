"""The ``denoise`` workflow: images rebuilt from the central pixels of their nearest textons."""

import warnings
from dataclasses import dataclass, replace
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
from picksort.picking.examples import Examples, read_examples
from picksort.picking.maps import check_apart
from picksort.picking.methods.model import PickingModel, with_channels, working_image
from picksort.picking.methods.texton.codebook import learn_codebook
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.picking.models import load_picker
from picksort.picking.obtaining import carried_over
from picksort.picking.options import PickOptions
from picksort.picking.train import diameter_in_pixels, plan_course


@dataclass(frozen=True)
class Denoiser:
    """Textons, and the size of the particles in the images to apply them to."""

    picker: TextonPicker
    size: Size

    def views(self, image: Image) -> tuple[dict[str, np.ndarray], float]:
        """``normalised``, ``denoised`` and ``textons``, each ``(c, h, w)``, and the factor they are shrunk by."""
        diameter = diameter_in_pixels(self.size, image.pixel_size)
        channels = self.picker.codebook.textons.shape[1]
        views = self.picker.views(with_channels(working_image(self.picker, image.pixels, diameter), channels))
        return {name: view.numpy() for name, view in views.items()}, diameter / self.picker.diameter


@dataclass(frozen=True, kw_only=True)
class DenoiseOptions:
    """How to denoise."""

    diameter: Size | None = None
    """The particles' width: pixels, or Å as ``"180A"``. Examples or a model can supply it."""
    shrunk: bool = False
    """Keep the working scale, where a particle is 20 pixels wide, in place of the input's size."""
    pixel_size: float | None = None
    device: str = "auto"
    seed: int = 0


@dataclass(frozen=True)
class Denoised:
    """The outcome of a job."""

    images: dict[Ref, Path | np.ndarray]
    """Each image's file or, where nothing is written, its pixels."""
    size: Size
    skipped: list[Skipped]


def denoise(
    images: Images,
    examples: Examples | None = None,
    *,
    model: PathLike | PickingModel | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> dict[Ref, Path | np.ndarray]:
    """Flatten and denoise images with textons, learnt around examples or, with none, anywhere in the images.

    Parameters
    ----------
    images, examples
        As for ``pick``.
    model
        A model of the method ``texton``, whose textons are used.
    out, overwrite
        A folder to write to, and whether files that picksort did not write may be replaced.
    **options
        The fields of ``DenoiseOptions``. With neither examples nor a model, give ``diameter``.

    Returns
    -------
    For each image, its new file; or without ``out``, its float32 pixels as ``(h, w)`` or ``(c, h, w)``, in units
    of the local standard deviation. A skipped image gives a warning.
    """
    result = run_denoising(images, examples, model, DenoiseOptions(**options), out, overwrite, progress)
    for item in result.skipped:
        warnings.warn(f"Skipped {item}", stacklevel=2)
    return result.images


def run_denoising(
    images: Images,
    examples: Examples | None,
    model: PathLike | PickingModel | None,
    options: DenoiseOptions,
    out: PathLike | None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Denoised:
    """``denoise``, giving the diameter and the skipped images too."""
    runner = Runner(open_images(images, options.pixel_size), progress)
    files, done = {}, dict[Ref, Path | np.ndarray]()
    with Outputs(overwrite) as outputs:
        if out is not None:
            check_apart(out, runner.images.refs)
            stems = output_stems(runner.images.refs)
            files = {ref: Path(out, stem + raster_suffix(ref.image)) for ref, stem in stems.items()}
            outputs.check(*files.values())
        denoiser = learn_denoiser(runner, examples, model, options)
        for ref, image in runner.map(partial(_denoise_image, denoiser, options.shrunk), "Denoising"):
            if files:
                write_raster(image.pixels, outputs.stage(files[ref]), image.pixel_size)
                done[ref] = files[ref]
            else:
                done[ref] = image.pixels[0] if len(image.pixels) == 1 else image.pixels
    return Denoised(done, denoiser.size, runner.skipped)


def learn_denoiser(
    runner: Runner, examples: Examples | None, model: PathLike | PickingModel | None, options: DenoiseOptions
) -> Denoiser:
    """Take a texton model's codebook, or learn one from the examples or else from the runner's first images."""
    if examples is not None and model is not None:
        raise PicksortError("Give --examples or --model, not both.")
    if examples is None and model is None and options.diameter is None:
        raise PicksortError("Give the particles' --diameter, or --examples or a --model that tell it.")
    settings = PickOptions(
        method="texton",
        diameter=options.diameter,
        pixel_size=options.pixel_size,
        device=options.device,
        seed=options.seed,
    )
    if model is None:
        course = plan_course(
            runner, None if examples is None else read_examples(examples, runner.images), settings
        )
        assert isinstance(course.picker, TextonPicker)
        course.picker.codebook = learn_codebook(course.lesson, course.picker.diameter, course.picker.device)
        return Denoiser(course.picker, course.size)
    model = model if isinstance(model, PickingModel) else load_picker(model, options.device)
    if not isinstance(model.picker, TextonPicker):
        raise PicksortError(
            f"The model's method is {model.method}, which has no textons. Give --diameter instead."
        )
    diameter = carried_over(replace(model, phase_flipped=False), runner, settings).diameter
    return Denoiser(model.picker, options.diameter or diameter)


def texton_views(
    pixels: np.ndarray, diameter: float, model: PickingModel | None = None
) -> tuple[dict[str, np.ndarray], float]:
    """``Denoiser.views`` of one image: with a texton model's codebook, or else with one learnt from the image."""
    runner = Runner(open_images(pixels))
    own = model if model is not None and isinstance(model.picker, TextonPicker) else None
    denoiser = learn_denoiser(runner, None, own, DenoiseOptions(diameter=diameter))
    return denoiser.views(runner.images.read(runner.images.refs[0]))


def _denoise_image(denoiser: Denoiser, shrunk: bool, ref: Ref, image: Image) -> Image:
    views, factor = denoiser.views(image)
    if shrunk:
        return Image(views["denoised"], image.pixel_size and image.pixel_size * factor)
    whole = enlarge(torch.from_numpy(views["denoised"]), image.pixels.shape, factor, (factor - 1) / 2)
    return Image(whole.numpy(), image.pixel_size)
