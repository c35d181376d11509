"""The training loop of the default picker's network."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch.optim.adamw import adamw

from picksort.core.progress import Progress
from picksort.imaging.device import one_thread
from picksort.picking.methods.atlas import Atlas
from picksort.picking.methods.network import Layers, Network
from picksort.picking.methods.picker import Lesson

_RATE, _CELL_RATE, _WARM_UP = 1e-2, 5e-3, 0.15
_ADAMW: dict[str, Any] = {
    "weight_decay": 0.5,
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
_POSITIVES, _LIKELY = 24, 10
_NEAR_MISSES, _UNMARKED, _UNLIKELY, _JUNK = 8, 30, 8, 8
_CELL_UNMARKED = 2
"""Further random places for cells, which get no inverted negatives."""
_INVERTED = 3
"""Particles with their contrast reversed. They have a particle's power, as noise may, and are none."""


@dataclass(frozen=True)
class Sources:
    """The places in an atlas from which batches are drawn."""

    examples: torch.Tensor
    junk: torch.Tensor
    unmarked: torch.Tensor
    """Random places. Some are particles, which lowers all particles' scores alike and leaves the ranking."""
    likely: torch.Tensor
    unlikely: torch.Tensor

    @staticmethod
    def of(
        atlas: Atlas,
        lesson: Lesson,
        likely: list[np.ndarray] | None = None,
        unlikely: list[np.ndarray] | None = None,
    ) -> "Sources":
        """A lesson's marks, and each image's likely and unlikely peaks but for those that a mark contradicts."""
        examples = atlas.places([marked.examples for marked in lesson.images])
        junk = atlas.places([marked.junk for marked in lesson.images])
        none = [np.empty((0, 2))] * len(lesson.images)
        return Sources(
            examples,
            junk,
            atlas.clear_of(atlas.random_places(30_000), examples, 0.25),
            atlas.clear_of(atlas.places(likely or none), junk, 0.5),
            atlas.clear_of(atlas.places(unlikely or none), examples, 0.5),
        )

    def batch(self, atlas: Atlas) -> torch.Tensor:
        """One batch of patches. The first ``_POSITIVES`` are particles."""
        likely, unlikely = atlas.draw(self.likely, _LIKELY), atlas.draw(self.unlikely, _UNLIKELY)
        positives = torch.cat([atlas.draw(self.examples, _POSITIVES - len(likely)), likely])
        # The map has a pixel for every second one of the image. A small object's peak must not be narrower.
        pixel = 1 / atlas.diameter
        slip, near, far = max(0.04, 1.9 * pixel - 0.04), max(0.25, 4.5 * pixel), max(0.55, 6 * pixel)
        places = torch.cat(
            [
                atlas.beside(positives, 0, slip),
                atlas.beside(atlas.draw(positives, _NEAR_MISSES), near, far),
                atlas.draw(self.unmarked, _UNMARKED + _CELL_UNMARKED * atlas.cells - len(unlikely)),
                atlas.beside(unlikely, 0, 0.04),
                atlas.beside(atlas.draw(self.junk, _JUNK), 0, 0.2),
            ]
        )
        patches = atlas.patches(places)
        if atlas.cells:  # In bright field, a live cell is much like the negative of a dead one.
            return patches
        return torch.cat([patches, -atlas.draw(patches[:_POSITIVES], _INVERTED)])


def _cycle(share: float) -> float:
    """One cycle of the learning rate, as a share of its highest: a short rise, then half a cosine."""
    if share < _WARM_UP:
        return 0.05 + 0.95 * share / _WARM_UP
    return (1 + math.cos(math.pi * (share - _WARM_UP) / (1 - _WARM_UP))) / 2


@torch.enable_grad()
@one_thread()
def train(network: Network, atlas: Atlas, sources: Sources, steps: int, progress: Progress) -> Layers:
    """Train a network further, and give its frozen layers.

    AdamW is used as a function: its class would load torch's compiler, which takes a fifth of the whole time.
    More threads gain little on such small batches, and on a busy machine they make the gradients 80 times slower,
    because oneDNN's threads spin while they wait for each other.
    """
    weights: list[torch.Tensor] = list(network.parameters())
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [weight.new_zeros(()) for weight in weights]
    rate = _CELL_RATE if atlas.cells else _RATE
    for step in range(steps):
        logits = network(sources.batch(atlas))
        wanted = torch.arange(len(logits), device=logits.device) < _POSITIVES
        slopes = torch.autograd.grad(F.binary_cross_entropy_with_logits(logits, wanted.float()), weights)
        with torch.no_grad():
            adamw(weights, list(slopes), means, squares, [], counts, lr=rate * _cycle(step / steps), **_ADAMW)
        progress("Training", step + 1, steps)
    return network.frozen()
