"""From an image's pixels to what a picker sees: repaired, resampled, judged and normalised."""

from dataclasses import dataclass

import numpy as np
import torch

from picksort.core.errors import BadImageError
from picksort.core.wording import counted
from picksort.imaging.defects import remove_stripes, without_drawings, without_spikes
from picksort.imaging.normalise import level_outside, noise_level
from picksort.imaging.resample import blur, shrink
from picksort.picking.methods.ground import Ground, Judged
from picksort.picking.methods.picker import Picker
from picksort.picking.methods.roughness import Roughness, spread_over

_LEAST_FOR_SPIKES = 8.0
"""A smaller object, in pixels, could be taken for a hot pixel."""


def check_usable(pixels: np.ndarray, diameter: float) -> None:
    """Refuse ``(c, h, w)`` pixels in which no object of this diameter could be found."""
    if min(pixels.shape[1:]) < diameter:
        height, width = pixels.shape[1:]
        raise BadImageError(f"at {width} x {height} px it is smaller than the diameter of {diameter:g} px")
    if all((plane[::16] == plane[0, 0]).all() and plane.min() == plane.max() for plane in pixels):
        raise BadImageError("it is blank: every pixel has the same value")


def working_image(picker: Picker, pixels: np.ndarray, diameter: float) -> torch.Tensor:
    """``(c, h, w)`` pixels whose particles are ``diameter`` wide, only resampled and normalised for a picker."""
    check_usable(pixels, diameter)
    return picker.prepare(shrink(pixels, diameter / picker.diameter))


def with_channels(image: torch.Tensor, channels: int) -> torch.Tensor:
    """An image with the channels that a picker learnt from. A grey picture passes for a colour one."""
    if len(image) != channels and (len(image), channels) != (1, 3):
        raise BadImageError(f"it has {counted(len(image), 'channel')}, but the picker learns from {channels}")
    return image.expand(channels, -1, -1)


def repaired(pixels: np.ndarray, diameter: float, working_diameter: float, drawings: bool) -> torch.Tensor:
    """``(c, h, w)`` pixels at a working scale, without hot pixels, stripes and, if asked, burnt-in ``drawings``."""
    check_usable(pixels, diameter)
    if drawings:
        pixels = without_drawings(pixels, diameter)
    if diameter >= _LEAST_FOR_SPIKES:
        pixels = without_spikes(pixels, 2 if diameter >= 2 * _LEAST_FOR_SPIKES else 1)
    shrunk = shrink(pixels, diameter / working_diameter)
    remove_stripes(shrunk)
    return shrunk


def _least_contrast(shrunk: torch.Tensor, diameter: float, ground: Ground) -> torch.Tensor:
    """For a nearly empty field, which by its own contrast would make a lone cell far brighter than any example.

    Its brightest object is to be like the examples, unless that would make its noise fainter than theirs was.
    """
    smooth = blur(shrunk, diameter / 8).flatten(1)
    brightest = (smooth - smooth[:, ::7].median(dim=1, keepdim=True).values).abs().amax(dim=1)
    return torch.minimum(brightest / ground.peak, noise_level(shrunk) / max(ground.grain, 1e-6))


@dataclass(frozen=True)
class Prepared:
    """An image as a picker sees it, and what was found out about its ground."""

    image: torch.Tensor
    roughness: Roughness
    judged: Judged

    @staticmethod
    def of(picker: Picker, shrunk: torch.Tensor, ground: Ground) -> "Prepared":
        """Prepare a ``repaired`` image, in place, so that foreign ground changes nothing on the rest."""
        roughness = Roughness.of(shrunk, picker.diameter)
        judged, valid = ground.judge(roughness), None
        if judged.foreign.any() and not judged.foreign.all():
            valid = torch.from_numpy(spread_over(~judged.foreign, roughness.cell, shrunk.shape))
            level_outside(shrunk, valid, picker.diameter)
        is_sparse = ground.cells and ground.peak > 0 and roughness.is_mostly_noise()
        least = _least_contrast(shrunk, picker.diameter, ground) if is_sparse else None
        return Prepared(picker.prepare(shrunk, valid, least), roughness, judged)

    def excess(self) -> np.ndarray:
        """For ``Marked``."""
        cells = np.where(self.judged.foreign, np.inf, self.judged.excess).astype(np.float32)
        return spread_over(cells, self.roughness.cell, self.image.shape)
