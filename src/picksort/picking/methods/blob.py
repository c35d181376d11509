"""The blob picker: the contrast between a disc and the ring around it."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from scipy import fft

from picksort.imaging.patches import cut_patches, offsets, window
from picksort.picking.methods.picker import Lesson, Picker

_RADII = (0.32, 0.4, 0.47)
"""Discs to choose from, in diameters: a long particle fills less of its circle than a shell does."""
_RING, _REACH = 0.2, 0.85


def _correlate(tile: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    """Each channel against a symmetric kernel, wherever it fits whole."""
    size = [fft.next_fast_len(side, real=True) for side in tile.shape[1:]]
    full = torch.fft.irfft2(torch.fft.rfft2(tile, size) * torch.fft.rfft2(kernel, size), size)
    return full[:, len(kernel) - 1 : tile.shape[1], len(kernel) - 1 : tile.shape[2]]


def filtered(image: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    """Each channel of ``(c, h, w)`` against a symmetric kernel with an odd side, the edge pixels repeated."""
    (height, width), reach = image.shape[1:], len(kernel) // 2
    return _correlate(window(image, -reach, height + reach, -reach, width + reach), kernel)


def disc_kernel(diameter: float, radius: float = _RADII[1]) -> torch.Tensor:
    """The mean of a disc less that of the ring around it. The ``radius`` is in diameters."""
    distance = offsets(2 * math.ceil(_REACH * diameter) + 1).norm(dim=-1) / diameter
    disc = torch.sigmoid((radius - distance) / 0.03)
    ring = torch.sigmoid((radius + _RING - distance) / 0.04) * (1 - disc)
    return disc / disc.sum() - ring / ring.sum()


class BlobPicker(Picker):
    """Scores round objects by their contrast. It learns only the disc's size and each channel's weight."""

    working_diameter = 14.0
    smallest_diameter = 6.0
    spacing = 0.6

    radius: float
    weights: torch.Tensor

    @property
    def halo(self) -> int:
        return math.ceil(_REACH * self.diameter)

    def fit(self, lesson: Lesson) -> None:
        evidence = torch.stack([self._evidence(lesson, radius) for radius in _RADII])
        best = int(evidence.norm(dim=1).argmax())
        self.radius = _RADII[best]
        self.weights = (evidence[best] / evidence[best].norm().clamp_min(1e-12)).float().to(self.device)

    def _evidence(self, lesson: Lesson, radius: float) -> torch.Tensor:
        """How clearly each channel shows bright (positive) or dark (negative) examples to this disc."""
        responses = [filtered(marked.image, disc_kernel(self.diameter, radius)) for marked in lesson.images]
        pairs = zip(responses, lesson.images, strict=True)
        at_examples = torch.cat([cut_patches(r, torch.tensor(marked.examples), 1) for r, marked in pairs])
        spread = torch.stack([response.std(dim=(1, 2)) for response in responses]).mean(dim=0)
        return at_examples.mean(dim=(0, 2, 3)) / spread.clamp_min(1e-6)

    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        mixed = torch.tensordot(self.weights, tile, dims=1)
        return _correlate(mixed[None], disc_kernel(self.diameter, self.radius).to(tile.device))[0]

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
