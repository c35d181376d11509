"""The default picker: a small convolutional network, trained from scratch on the user's clicks."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F

from picksort.imaging.resample import blur
from picksort.picking.atlas import Atlas
from picksort.picking.network import FIELD, FILTERS, STRIDE, Layers, Network, dense_logits
from picksort.picking.picker import Lesson, Picker

_DETAIL_SIGMA = 2.0
_DETAIL_REACH = 6
_SMOOTHING = 0.6
_SMOOTHING_REACH = 2
_RATE = 5e-3


def _detail(image: torch.Tensor) -> torch.Tensor:
    return image - blur(image, _DETAIL_SIGMA)


class NetPicker(Picker):
    """Learns to tell the examples from random places."""

    working_diameter = 28.0
    stride = STRIDE
    spacing = 0.45
    halo = FIELD // 2 + _DETAIL_REACH + STRIDE * _SMOOTHING_REACH

    layers: Layers
    detail_gain: torch.Tensor

    def _sharpened(self, image: torch.Tensor) -> torch.Tensor:
        """Raise fine detail to the strength of the rest: a few hundred steps would not learn to."""
        return image + 2 * (_detail(image) * self.detail_gain / 2).asinh()

    def fit(self, lesson: Lesson, steps: int = 400) -> None:
        generator = torch.Generator().manual_seed(lesson.seed)
        images = [marked.image.to(self.device) for marked in lesson.images]
        strength = torch.stack([_detail(image).abs().mean(dim=(1, 2)) for image in images]).mean(dim=0)
        self.detail_gain = (0.5 / strength.clamp_min(0.02))[:, None, None]
        atlas = Atlas([self._sharpened(image) for image in images], self.diameter, generator)
        examples = atlas.places([marked.examples for marked in lesson.images])
        junk = atlas.places([marked.junk for marked in lesson.images])
        unmarked = atlas.random_places(30_000, examples)
        network = Network(len(images[0]), generator).to(self.device)
        optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.5, fused=True)
        for step in range(steps):
            share = step / steps
            optimiser.param_groups[0]["lr"] = _RATE * min(
                share / 0.15 + 0.05, 0.5 + 0.5 * math.cos(math.pi * max(0, share - 0.15) / 0.85)
            )
            positives = atlas.draw(examples, 24)
            parts = [
                atlas.beside(positives, 0, 0.04),
                atlas.beside(positives[:8], 0.25, 0.55),
                atlas.draw(unmarked, 32),
            ]
            if len(junk):
                parts.append(atlas.beside(atlas.draw(junk, 8), 0, 0.2))
            logits = network(atlas.patches(torch.cat(parts)))
            loss = F.binary_cross_entropy_with_logits(logits, (torch.arange(len(logits)) < 24).to(logits))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            lesson.progress("Training", step + 1, steps)
        self.layers = network.frozen()

    def rehearse(self, lesson: Lesson) -> Picker:
        other = NetPicker(self.diameter, self.device)
        other.fit(lesson, 150)
        return other

    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        inner = slice(_DETAIL_REACH, -_DETAIL_REACH)
        logits = dense_logits(self.layers, self._sharpened(tile)[:, inner, inner])
        inner = slice(_SMOOTHING_REACH, -_SMOOTHING_REACH)
        return blur(logits[None], _SMOOTHING)[0, inner, inner]

    def state(self) -> dict[str, np.ndarray]:
        tensors = {"detail_gain": self.detail_gain}
        for depth, (weight, bias) in enumerate(self.layers):
            tensors |= {f"weight{depth}": weight, f"bias{depth}": bias}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], diameter: float, device: torch.device) -> Self:
        tensors = {name: torch.tensor(array, device=device) for name, array in state.items()}
        picker = cls(diameter, device)
        picker.detail_gain = tensors["detail_gain"]
        picker.layers = [
            (tensors[f"weight{depth}"], tensors[f"bias{depth}"]) for depth in range(len(FILTERS) + 1)
        ]
        return picker
