"""The blob picker: a Laplacian of Gaussian at the particle's size. It needs no examples."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch

from picksort.imaging.patches import cut_patches
from picksort.imaging.peaks import find_peaks
from picksort.imaging.resample import blur
from picksort.picking.picker import Contrast, Lesson, Picker

_INNER, _OUTER = 0.22, 0.4
"""The two blurs whose difference is the filter, in diameters."""


class BlobPicker(Picker):
    """Scores round objects by their contrast. Examples only set the sign and weight of each channel."""

    working_diameter = 12.0
    smallest_diameter = 6.0
    spacing = 0.6
    needs_examples = False

    weights: torch.Tensor

    @property
    def halo(self) -> int:
        return math.ceil(3 * _OUTER * self.diameter)

    def _response(self, image: torch.Tensor) -> torch.Tensor:
        return blur(image, _INNER * self.diameter) - blur(image, _OUTER * self.diameter)

    def fit(self, lesson: Lesson) -> None:
        responses = [self._response(marked.image.cpu()) for marked in lesson.images]
        if lesson.count:
            pairs = zip(responses, lesson.images, strict=True)
            at_examples = [
                cut_patches(response, torch.tensor(marked.examples), 1) for response, marked in pairs
            ]
            weights = torch.cat(at_examples).mean(dim=(0, 2, 3))
        else:
            weights = torch.tensor(np.mean([[self._lean(plane) for plane in r] for r in responses], axis=0))
        if lesson.contrast and not lesson.count:
            sign = 1 if lesson.contrast == "bright" else -1
            agreeing = (weights * sign).clamp_min(0)
            weights = sign * (agreeing if agreeing.any() else torch.ones_like(weights))
        self.weights = (weights / weights.norm().clamp_min(1e-12)).float().to(self.device)

    def _lean(self, response: torch.Tensor) -> float:
        """How much higher a plane's bright peaks stand than its dark ones. The few extremes count less."""
        count = max(1, round(0.12 * response.numel() / self.diameter**2))
        response = response - response.median()
        bright, dark = (
            find_peaks(side, self.spacing * self.diameter, 0)[1] for side in (response, -response)
        )
        return float(np.sqrt(bright[:count]).sum() - np.sqrt(dark[:count]).sum()) / count

    @property
    def contrast(self) -> Contrast:
        """Whether it looks for dark or for bright objects."""
        return "bright" if self.weights.sum() > 0 else "dark"

    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        mixed = torch.tensordot(self.weights, tile, dims=1)
        return self._response(mixed[None])[0, self.halo : -self.halo, self.halo : -self.halo]

    def state(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights.cpu().numpy()}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], diameter: float, device: torch.device) -> Self:
        picker = cls(diameter, device)
        picker.weights = torch.tensor(state["weights"], device=device)
        return picker
