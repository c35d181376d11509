"""What a picker makes of an image, as pictures: denoised, its textons, and its confidence."""

import numpy as np
from matplotlib import colormaps

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.picking.apply import sized_for
from picksort.picking.denoise import texton_views
from picksort.workbench.images.pyramid import Pyramid
from picksort.workbench.pick.picks import Picking


def stage_pyramid(name: str, ref: Ref, picking: Picking) -> Pyramid:
    """One of the views ``denoised``, ``textons`` and ``confidence``."""
    try:
        return _confidence(ref, picking) if name == "confidence" else _textons(name, ref, picking)
    except BadImageError as error:
        raise PicksortError(f"This image has no such view: {error}.") from error


def _confidence(ref: Ref, picking: Picking) -> Pyramid:
    image = picking.images_for(picking.model()).read(ref)
    model = sized_for(image, picking.model(), None)
    scores = model.confidence(model.scan(image.pixels), image.pixels.shape)
    factor = model.factor * model.picker.stride
    return _coloured(scores, "inferno", factor, (model.factor - factor) / 2)


def _textons(name: str, ref: Ref, picking: Picking) -> Pyramid:
    if not (diameter := picking.diameter_in(picking.library.ids[ref])):
        raise PicksortError("Set the diameter first: this view is made at the particles' scale.")
    model = picking.model() if picking.picker.get("method") == "texton" else None
    image = picking.library.images([]).read(ref)
    views, factor = texton_views(image.pixels, diameter, model)
    if name == "denoised":
        return Pyramid(views[name], factor)
    return _coloured(views[name][0] / max(views[name].max(), 1), "viridis", factor)


def _coloured(shares: np.ndarray, colours: str, factor: float, offset: float = 0.0) -> Pyramid:
    pixels = np.moveaxis(colormaps[colours](shares, bytes=True)[..., :3], -1, 0)
    return Pyramid(pixels, factor, offset, is_picture=True)
