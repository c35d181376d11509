"""The default picker: a small convolutional network, trained from scratch on the user's clicks."""

import copy
import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch

from picksort.imaging.normalise import noise_level
from picksort.imaging.resample import blur
from picksort.picking.methods.atlas import Atlas
from picksort.picking.methods.network import FIELD, FILTERS, STRIDE, Layers, Network, dense_logits
from picksort.picking.methods.picker import Lesson, Picker
from picksort.picking.methods.training import Sources, train

_DETAIL_SIGMA = 2.0
_DETAIL_REACH = 6
_SMOOTHING = 0.9
"""In pixels of the map, for a particle of the working diameter. A smaller one has a narrower peak."""
_SMOOTHING_REACH = 3
_DETAIL_GAIN = 0.8
_NOISE_IN_DETAIL = 0.6
"""The square of the mean size of the detail of unit white noise."""
_FIRST_STEPS, _REHEARSAL_STEPS, _STEPS_PER_ROOT = 270, 140, 108
_CELL_FIRST_STEPS, _CELL_REHEARSAL_STEPS, _CELL_STEPS_PER_ROOT = 300, 150, 90
_FEWEST_STEPS, _MOST_STEPS = 300, 960
"""Of all the refinements together."""
_PARTNER = "partner."


def _detail(image: torch.Tensor) -> torch.Tensor:
    return image - blur(image, _DETAIL_SIGMA)


class NetPicker(Picker):
    """Learns to tell the examples from random places."""

    working_diameter = 24.0
    stride = STRIDE
    spacing = 0.45
    natural_cut = (-0.3, 3.0)
    halo = FIELD // 2 + _DETAIL_REACH + STRIDE * _SMOOTHING_REACH

    layers: Layers
    detail_gain: torch.Tensor
    partner: "NetPicker | None" = None
    """The last round's network, whose map is averaged with this one's: each makes up for the other's slips."""
    _earlier: "NetPicker | None" = None

    def follow(self, earlier: Self) -> None:
        if earlier.diameter == self.diameter:
            self._earlier = copy.copy(earlier)
            self._earlier.partner = self._earlier._earlier = None

    def _sharpened(self, image: torch.Tensor) -> torch.Tensor:
        """Raise fine detail to the strength of the rest: a few hundred steps would not learn to."""
        return image + 2 * (_detail(image) * self.detail_gain / 2).asinh()

    def fit(self, lesson: Lesson) -> None:
        images = [marked.image.to(self.device) for marked in lesson.images]
        strength = torch.stack([_detail(image).abs().mean(dim=(1, 2)) for image in images]).mean(dim=0)
        noise = torch.stack([noise_level(image) for image in images]).mean(dim=0)
        signal_share = (1 - _NOISE_IN_DETAIL * (noise / strength.clamp_min(0.02)) ** 2).clamp_min(0)
        self.detail_gain = (_DETAIL_GAIN * signal_share / strength.clamp_min(0.02))[:, None, None]
        generator = torch.Generator().manual_seed(lesson.seed)
        self._atlas = Atlas(
            [self._sharpened(image) for image in images], self.diameter, generator, lesson.cells
        )
        steps = _CELL_FIRST_STEPS if lesson.cells else _FIRST_STEPS
        self._network = Network(len(images[0]), generator).to(self.device)
        self.layers = train(
            self._network, self._atlas, Sources.of(self._atlas, lesson), steps, lesson.progress
        )

    def rehearse(self, lesson: Lesson) -> Picker:
        other = copy.copy(self)
        network = Network(len(self.detail_gain), self._atlas.generator).to(self.device)
        sources = Sources.of(self._atlas, lesson)
        steps = _CELL_REHEARSAL_STEPS if lesson.cells else _REHEARSAL_STEPS
        other.layers = train(network, self._atlas, sources, steps, lesson.progress)
        return other

    def refinements(self, lesson: Lesson) -> int:
        # Cells vary so much that the clearest are a narrow sample, which a second pass would narrow further.
        return 1 if lesson.cells else 2

    def refine(self, lesson: Lesson, likely: list[np.ndarray], unlikely: list[np.ndarray]) -> None:
        sources = Sources.of(self._atlas, lesson, likely, unlikely)
        # Few examples are soon learnt by heart; more of them repay longer training.
        per_root = _CELL_STEPS_PER_ROOT if lesson.cells else _STEPS_PER_ROOT
        steps = round(np.clip(per_root * math.sqrt(lesson.count), _FEWEST_STEPS, _MOST_STEPS))
        self.layers = train(
            self._network, self._atlas, sources, steps // self.refinements(lesson), lesson.progress
        )

    def finish(self) -> None:
        del self._atlas, self._network
        if self._earlier and len(self._earlier.detail_gain) == len(self.detail_gain):
            self.partner = self._earlier

    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        inner = slice(_DETAIL_REACH, -_DETAIL_REACH)
        logits = dense_logits(self.layers, self._sharpened(tile)[:, inner, inner])
        inner = slice(_SMOOTHING_REACH, -_SMOOTHING_REACH)
        own = blur(logits[None], _SMOOTHING * self.diameter / self.working_diameter)[0, inner, inner]
        return (own + self.partner.score_map(tile)) / 2 if self.partner else own

    def state(self) -> dict[str, np.ndarray]:
        tensors = {"detail_gain": self.detail_gain}
        for depth, (weight, bias) in enumerate(self.layers):
            tensors |= {f"weight{depth}": weight, f"bias{depth}": bias}
        partner = (
            {_PARTNER + name: array for name, array in self.partner.state().items()} if self.partner else {}
        )
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()} | partner

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], diameter: float, device: torch.device) -> Self:
        tensors = {name: torch.tensor(array, device=device) for name, array in state.items()}
        picker = cls(diameter, device)
        picker.detail_gain = tensors["detail_gain"]
        picker.layers = [
            (tensors[f"weight{depth}"], tensors[f"bias{depth}"]) for depth in range(len(FILTERS) + 1)
        ]
        if partner := {
            name.removeprefix(_PARTNER): state[name] for name in state if name.startswith(_PARTNER)
        }:
            picker.partner = cls.from_state(partner, diameter, device)
        return picker
