"""Locally normalised cross-correlation with the examples themselves, turned through a full circle.

Arbeláez et al., J Struct Biol (2011), doi:10.1016/j.jsb.2011.05.017, section 2.2.
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F

from picksort.imaging.device import batch_size
from picksort.imaging.patches import cut_patches, offsets, rotations
from picksort.imaging.products import dot_products
from picksort.picking.methods.picker import Lesson, Picker

ANGLES = 24
"""Steps of 15°."""

_JUNK = 0.5
"""Where junk matches better than the examples, the score loses this share of the difference."""
_LEAST_VARIANCE = 1e-4
"""Of a prepared image under the mask. Below it, rounding errors would pass for structure."""


@dataclass(frozen=True)
class Matching:
    """How templates are made and combined. The paper has a ``mask`` of about 1, and ``best_only``."""

    mask: float = 1.3
    """The mask's width in diameters. A rim of background lets a template show the particle's outline."""
    rank: int = 32
    """The basis images that stand for all the turned templates."""
    most_templates: int = 200
    """Of more examples than this, or more junk, a random sample is used: each one costs time."""
    best_only: bool = False
    """Score by the one best template, and not by a mean that leans towards the best."""


def turned_templates(image: torch.Tensor, places_yx: np.ndarray, mask: torch.Tensor) -> torch.Tensor:
    """``(ANGLES, n, c * mask pixels)`` cut-outs under a boolean mask, with mean 0 in each channel and length 1."""
    turns = rotations(torch.arange(ANGLES) * math.tau / ANGLES).repeat_interleave(len(places_yx), dim=0)
    pixels = cut_patches(image, torch.tensor(places_yx).repeat(ANGLES, 1), len(mask), turns)[..., mask]
    pixels = F.normalize((pixels - pixels.mean(dim=-1, keepdim=True)).flatten(1), dim=1, eps=1e-3)
    return pixels.view(ANGLES, len(places_yx), pixels.shape[1])


class CorrelationPicker(Picker):
    """Scores a place by how well the examples, each at its best angle, correlate with it.

    The image is filtered with the leading principal components of the turned templates. Each correlation is
    then a short sum of those few responses.
    """

    working_diameter = 20.0
    smallest_diameter = 12.0
    stride = 2
    spacing = 0.45

    matching = Matching()
    """May be replaced before ``fit``."""

    mask: torch.Tensor
    basis: torch.Tensor
    """``(rank, c, side, side)``."""
    examples: torch.Tensor
    """``(ANGLES, n, rank)``: the templates in that basis."""
    junk: torch.Tensor

    @property
    def halo(self) -> int:
        return len(self.mask) // 2

    def fit(self, lesson: Lesson) -> None:
        radius = self.matching.mask * self.diameter / 2
        mask = offsets(2 * int(radius) + 1).norm(dim=-1) <= radius
        examples = self._templates(lesson, [marked.examples for marked in lesson.images], mask)
        junk = self._templates(lesson, [marked.junk for marked in lesson.images], mask)
        rows = torch.cat([examples, junk], dim=1).flatten(0, 1)
        components = torch.linalg.eigh((rows.T @ rows).double())[1][:, -self.matching.rank :].float()
        basis = torch.zeros(components.shape[1], len(lesson.images[0].image), *mask.shape)
        basis[..., mask] = components.T.reshape(*basis.shape[:2], -1)
        self.mask, self.basis = mask.float().to(self.device), basis.to(self.device)
        self.examples, self.junk = ((own @ components).to(self.device) for own in (examples, junk))

    def _templates(self, lesson: Lesson, places: list[np.ndarray], mask: torch.Tensor) -> torch.Tensor:
        counts = [len(own) for own in places]
        chosen = np.random.default_rng(lesson.seed).permutation(sum(counts)) < self.matching.most_templates
        parts = zip(lesson.images, places, np.split(chosen, np.cumsum(counts)[:-1]), strict=True)
        return torch.cat(
            [turned_templates(marked.image, own[kept], mask) for marked, own, kept in parts], dim=1
        )

    def rehearse(self, lesson: Lesson) -> Self:
        other = copy.copy(self)
        other.fit(lesson)
        return other

    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        responses = self.responses(tile)
        places = responses.flatten(0, 1)
        scores = self._agreement(places, self.examples)
        if self.junk.shape[1]:
            scores = scores - _JUNK * (self._agreement(places, self.junk) - scores).clamp_min(0)
        return scores.view(responses.shape[:2])

    def responses(self, tile: torch.Tensor) -> torch.Tensor:
        """``(h, w, rank)``: the locally normalised correlation of a tile with each basis image."""
        area, channels = self.mask.sum(), len(tile)
        moments = F.conv2d(
            torch.cat([tile, tile.square()])[None],
            self.mask.expand(2 * channels, 1, -1, -1),
            stride=self.stride,
            groups=2 * channels,
        )[0]
        energy = (moments[channels:] - moments[:channels].square() / area).sum(dim=0)
        products = F.conv2d(tile[None], self.basis, stride=self.stride)[0]
        return (products / energy.clamp_min(_LEAST_VARIANCE * area).sqrt()).permute(1, 2, 0)

    def _agreement(self, places: torch.Tensor, templates: torch.Tensor) -> torch.Tensor:
        """For ``(m, rank)`` responses: the fourth-power mean of the templates' best correlations."""
        flat, scores = templates.flatten(0, 1), []
        for part in places.split(batch_size(places.device, 8 * len(flat), on_cpu=512)):
            best = dot_products(flat, part).unflatten(0, templates.shape[:2]).amax(dim=0).clamp_min_(0)
            scores.append(
                best.amax(dim=0) if self.matching.best_only else best.square_().square_().mean(dim=0) ** 0.25
            )
        return torch.cat(scores)

    def state(self) -> dict[str, np.ndarray]:
        arrays = {name: getattr(self, name).cpu().numpy() for name in ("mask", "basis", "examples", "junk")}
        return arrays | {"best_only": np.array([self.matching.best_only])}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], diameter: float, device: torch.device) -> Self:
        picker = cls(diameter, device)
        picker.matching = Matching(best_only=bool(state["best_only"][0]))
        picker.mask, picker.basis, picker.examples, picker.junk = (
            torch.tensor(state[name], device=device) for name in ("mask", "basis", "examples", "junk")
        )
        return picker
