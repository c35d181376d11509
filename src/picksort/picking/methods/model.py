"""A trained picker with all that it needs to turn an image into scored picks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from picksort.core.errors import BadImageError
from picksort.imaging.resample import from_shrunk, shrink
from picksort.picking.methods.calibration import Calibration
from picksort.picking.methods.catalogue import picker_class
from picksort.picking.methods.margin import edge_distance, fade
from picksort.picking.methods.picker import Contrast, Picker
from picksort.picking.methods.scan import map_peaks, score_image

WEAKEST = 0.002
"""Peaks that would score less than this, even far from the edge, are never reported."""


def working_image(picker: Picker, pixels: np.ndarray, diameter: float) -> torch.Tensor:
    """``(c, h, w)`` pixels whose particles are ``diameter`` wide, resampled and normalised for a picker."""
    if min(pixels.shape[1:]) < diameter:
        height, width = pixels.shape[1:]
        raise BadImageError(f"at {width} x {height} px it is smaller than the diameter of {diameter:g} px")
    if all((plane[::16] == plane[0, 0]).all() and plane.min() == plane.max() for plane in pixels):
        raise BadImageError("it is blank: every pixel has the same value")
    return picker.prepare(shrink(pixels, diameter / picker.diameter))


def with_channels(image: torch.Tensor, channels: int) -> torch.Tensor:
    """An image with the channels that a picker learnt from. A grey picture passes for a colour one."""
    if len(image) != channels and (len(image), channels) != (1, 3):
        raise BadImageError(f"it has {len(image)} channel(s), but the picker learns from {channels}")
    return image.expand(channels, -1, -1)


@dataclass(frozen=True)
class Scan:
    """One image as a model saw it."""

    image: torch.Tensor
    """The working image."""
    raw: torch.Tensor
    """The picker's own map of it."""
    xy: np.ndarray
    """``(n, 2)`` picks in the input's pixels, best first, weak ones included."""
    scores: np.ndarray


@dataclass(frozen=True)
class PickingModel:
    """What ``pick`` learns, saves and applies."""

    method: str
    picker: Picker
    diameter: float
    """In the pixels of the images to pick. Replace it to apply the model at another pixel size."""
    channels: int
    contrast: Contrast
    calibration: Calibration
    margin: float
    """In diameters."""
    spacing: float
    """The least distance between picks, in diameters."""
    threshold: float = 0.5
    pixel_size: float | None = None
    """That of the images it learnt from, in Å, where known."""
    phase_flipped: bool = False
    """Whether those images were phase-flipped."""

    @property
    def factor(self) -> float:
        """Input pixels for each working pixel."""
        return self.diameter / self.picker.diameter

    def scan(self, pixels: np.ndarray) -> Scan:
        """Find and score the particles of a ``(c, h, w)`` image."""
        image = with_channels(working_image(self.picker, pixels, self.diameter), self.channels)
        raw = score_image(self.picker, image)
        positions, heights = map_peaks(self.picker, raw, self.spacing, self.calibration.height(WEAKEST))
        positions = from_shrunk(positions, self.factor).clip(0, np.array(pixels.shape[1:]) - 1)
        scores = self._scores(heights, positions, pixels.shape)
        order = np.argsort(-scores, kind="stable")
        return Scan(image, raw, positions[order, ::-1].round(2), scores[order].round(6))

    def confidence(self, scan: Scan, shape: tuple[int, ...]) -> np.ndarray:
        """The score, 0 to 1, at each pixel of ``scan.raw``, for an input of this ``(..., h, w)`` shape."""
        grid = np.moveaxis(np.indices(tuple(scan.raw.shape), dtype=np.float32), 0, -1) * self.picker.stride
        return self._scores(scan.raw.numpy(), from_shrunk(grid, self.factor), shape).astype(np.float32)

    def _scores(self, heights: np.ndarray, positions_yx: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        distance = edge_distance(positions_yx, shape) / self.diameter
        return self.calibration.score(heights) * fade(distance, self.margin)

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The model as JSON settings and arrays."""
        settings = {
            name: value for name, value in vars(self).items() if name not in ("picker", "calibration")
        }
        extra = {"working_diameter": self.picker.diameter, "calibration": vars(self.calibration)}
        return settings | extra, self.picker.state()

    @staticmethod
    def from_arrays(
        settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray], device: torch.device
    ) -> "PickingModel":
        """The inverse of ``to_arrays``."""
        rest = dict(settings)
        picker = picker_class(rest["method"]).from_state(arrays, float(rest.pop("working_diameter")), device)
        return PickingModel(picker=picker, calibration=Calibration(**rest.pop("calibration")), **rest)
