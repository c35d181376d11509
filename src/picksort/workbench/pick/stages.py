"""What a picker makes of an image, as pictures: denoised, its textons, and its confidence."""

import numpy as np
from matplotlib import colormaps

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.picking.apply import sized_for
from picksort.picking.methods.picker import Lesson, Marked
from picksort.picking.methods.preparation import with_channels, working_image
from picksort.picking.methods.texton.codebook import learn_codebook
from picksort.picking.methods.texton.mixture import PATCHES, Denoiser, sample_patches, shrunk_image
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.picking.train import new_picker
from picksort.workbench.images.pyramid import Pyramid
from picksort.workbench.pick.picks import Picking

_NOWHERE = np.empty((0, 2))


def stage_pyramid(name: str, ref: Ref, picking: Picking) -> Pyramid:
    """One of the views ``denoised``, ``textons`` and ``confidence``."""
    try:
        return {"denoised": _denoised, "textons": _textons, "confidence": _confidence}[name](ref, picking)
    except BadImageError as error:
        raise PicksortError(f"This image has no such view: {error}.") from error


def _confidence(ref: Ref, picking: Picking) -> Pyramid:
    image = picking.images_for(picking.model()).read(ref)
    model = sized_for(image, picking.model(), None)
    scores = model.confidence(model.scan(image.pixels), image.pixels.shape)
    factor = model.factor * model.picker.stride
    return _coloured(scores, "inferno", factor, (model.factor - factor) / 2)


def _denoised(ref: Ref, picking: Picking) -> Pyramid:
    pixels, diameter = _pixels_and_diameter(ref, picking)
    image, factor = shrunk_image(pixels, diameter)
    rng = np.random.default_rng(0)
    denoiser = Denoiser.learn(sample_patches(image, _NOWHERE, PATCHES, rng), diameter, rng)
    return Pyramid(denoiser.apply(image).numpy(), factor)


def _textons(ref: Ref, picking: Picking) -> Pyramid:
    """Those of the project's picker if it has any, or else the image's own."""
    pixels, diameter = _pixels_and_diameter(ref, picking)
    has_own = picking.picker.get("method") == "texton"
    picker = picking.model().picker if has_own else new_picker("texton", diameter, "auto")
    assert isinstance(picker, TextonPicker)
    image = working_image(picker, pixels, diameter)
    if not has_own:
        lesson = Lesson([Marked(image, _NOWHERE, _NOWHERE)])
        picker.codebook = learn_codebook(lesson, picker.diameter, picker.device)
    labels = picker.codebook.texton_map(with_channels(image, picker.codebook.textons.shape[1])).numpy()
    return _coloured(labels / max(labels.max(), 1), "viridis", diameter / picker.diameter)


def _pixels_and_diameter(ref: Ref, picking: Picking) -> tuple[np.ndarray, float]:
    if not (diameter := picking.diameter_in(picking.library.ids[ref])):
        raise PicksortError("Set the diameter first: this view is made at the particles' scale.")
    return picking.library.images([]).read(ref).pixels, diameter


def _coloured(shares: np.ndarray, colours: str, factor: float, offset: float = 0.0) -> Pyramid:
    pixels = np.moveaxis(colormaps[colours](shares, bytes=True)[..., :3], -1, 0)
    return Pyramid(pixels, factor, offset, is_picture=True)
