"""The blob picker: the contrast between a disc and the ring around it. It needs no examples."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from scipy import fft

from picksort.imaging.patches import cut_patches, offsets, window
from picksort.imaging.peaks import find_peaks
from picksort.picking.methods.picker import Contrast, Lesson, Picker

_RADII = (0.32, 0.4, 0.47)
"""Discs to choose from, in diameters: a long particle fills less of its circle than a shell does."""
_RING = 0.2


def _correlate(tile: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    """Each channel against a symmetric kernel, wherever it fits whole."""
    size = [fft.next_fast_len(side, real=True) for side in tile.shape[1:]]
    full = torch.fft.irfft2(torch.fft.rfft2(tile, size) * torch.fft.rfft2(kernel, size), size)
    return full[:, len(kernel) - 1 : tile.shape[1], len(kernel) - 1 : tile.shape[2]]


class BlobPicker(Picker):
    """Scores round objects by their contrast. It learns only the disc's size and each channel's weight."""

    working_diameter = 14.0
    smallest_diameter = 6.0
    spacing = 0.6

    radius: float
    weights: torch.Tensor

    @property
    def halo(self) -> int:
        return math.ceil(0.85 * self.diameter)

    @property
    def contrast(self) -> Contrast:
        """Whether it looks for dark or for bright objects."""
        return "bright" if self.weights.sum() > 0 else "dark"

    def _kernel(self, radius: float) -> torch.Tensor:
        distance = offsets(2 * self.halo + 1).norm(dim=-1) / self.diameter
        disc = torch.sigmoid((radius - distance) / 0.03)
        ring = torch.sigmoid((radius + _RING - distance) / 0.04) * (1 - disc)
        return disc / disc.sum() - ring / ring.sum()

    def _response(self, image: torch.Tensor, radius: float) -> torch.Tensor:
        height, width = image.shape[1:]
        padded = window(image, -self.halo, height + self.halo, -self.halo, width + self.halo)
        return _correlate(padded, self._kernel(radius))

    def fit(self, lesson: Lesson) -> None:
        evidence = torch.stack([self._evidence(lesson, radius) for radius in _RADII])
        if lesson.contrast and not lesson.count:
            sign = 1 if lesson.contrast == "bright" else -1
            evidence = sign * (sign * evidence).clamp_min(1e-6)
        best = int(evidence.norm(dim=1).argmax())
        self.radius = _RADII[best]
        self.weights = (evidence[best] / evidence[best].norm().clamp_min(1e-12)).float().to(self.device)

    def _evidence(self, lesson: Lesson, radius: float) -> torch.Tensor:
        """How clearly each channel shows bright (positive) or dark (negative) objects to this disc."""
        responses = [self._response(marked.image, radius) for marked in lesson.images]
        if not lesson.count:
            return torch.tensor([[self._lean(plane) for plane in response] for response in responses]).mean(
                dim=0
            )
        pairs = zip(responses, lesson.images, strict=True)
        at_examples = torch.cat([cut_patches(r, torch.tensor(marked.examples), 1) for r, marked in pairs])
        spread = torch.stack([response.std(dim=(1, 2)) for response in responses]).mean(dim=0)
        return at_examples.mean(dim=(0, 2, 3)) / spread.clamp_min(1e-6)

    def _sides(self, response: torch.Tensor) -> list[np.ndarray]:
        """The falling heights of a map's peaks, and those of its pits."""
        return [find_peaks(side, self.spacing * self.diameter, 0)[1] for side in (response, -response)]

    def _lean(self, response: torch.Tensor) -> float:
        """How much further a map's peaks reach than its pits. Square roots keep a few lumps from deciding."""
        count = max(1, round(0.15 * response.numel() / self.diameter**2))
        peaks, pits = self._sides((response - response.median()) / response.std().clamp_min(1e-6))
        return float(np.sqrt(peaks[:count]).sum() - np.sqrt(pits[:count]).sum()) / count

    def count(self, lesson: Lesson) -> int:
        """About how many objects the images hold. Noise makes as many pits as peaks; objects add only peaks."""
        weights = self.weights.cpu()
        maps = (torch.tensordot(weights, self._response(m.image, self.radius), dims=1) for m in lesson.images)
        peaks, pits = (-np.sort(-np.concatenate(side)) for side in zip(*map(self._sides, maps), strict=True))
        ranks = np.arange(1, len(peaks) + 1)
        excess = ranks - np.searchsorted(-pits, -peaks) - 0.15 * ranks
        return int(excess.argmax()) + 1 if len(peaks) else 1

    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        mixed = torch.tensordot(self.weights, tile, dims=1)
        return _correlate(mixed[None], self._kernel(self.radius).to(tile.device))[0]

    def state(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights.cpu().numpy(), "radius": np.array([self.radius])}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], diameter: float, device: torch.device) -> Self:
        picker = cls(diameter, device)
        picker.weights, picker.radius = (
            torch.tensor(state["weights"], device=device),
            float(state["radius"][0]),
        )
        return picker
