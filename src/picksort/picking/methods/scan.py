"""From a prepared image to its score map and peaks, in tiles. Every method goes through here."""

import math
from collections.abc import Callable

import numpy as np
import torch

from picksort.imaging.device import batch_size
from picksort.imaging.patches import window
from picksort.imaging.peaks import find_peaks, shoulders
from picksort.picking.methods.picker import Picker

TILE = 384
"""The side of a tile on a CPU, in working pixels: small enough for its layers to stay in the cache."""
_BYTES_PER_PIXEL = 2000
_SHOULDER_REACH, _SHOULDER_DIP = 0.9, 0.2
_PENALTY = 0.7
"""In standard deviations of the map."""


def in_tiles(
    compute: Callable[[torch.Tensor], torch.Tensor], image: torch.Tensor, halo: int, stride: int, tile: int
) -> torch.Tensor:
    """Apply a local computation to a ``(c, h, w)`` image tile by tile, with the same result as on the whole.

    ``compute`` gets each tile with ``halo`` more pixels on every side, the edge pixels repeated beyond the
    image, and gives ``(..., ceil(h / stride), ceil(w / stride))`` for the tile proper.
    """
    height, width = image.shape[-2:]
    rows, columns = (_even_steps(side, tile, stride) for side in (height, width))
    strips = []
    for top, bottom in rows:
        tiles = (
            window(image, top - halo, bottom + halo, left - halo, right + halo) for left, right in columns
        )
        strips.append(torch.cat([compute(part) for part in tiles], dim=-1))
    return torch.cat(strips, dim=-2)


def _even_steps(length: int, most: int, multiple: int) -> list[tuple[int, int]]:
    """Spans of nearly equal size that cover a length, each starting at a multiple of ``multiple``."""
    count = -(-length // most)
    step = -(-length // (count * multiple)) * multiple
    return [(start, min(start + step, length)) for start in range(0, length, step)]


@torch.no_grad()
def score_image(picker: Picker, image: torch.Tensor) -> torch.Tensor:
    """The picker's raw map of a whole prepared image, on the CPU."""
    tile = math.isqrt(batch_size(picker.device, _BYTES_PER_PIXEL, TILE**2))
    return in_tiles(picker.score_map, image.to(picker.device), picker.halo, picker.stride, tile).cpu()


def map_peaks(
    picker: Picker, scores: torch.Tensor, spacing: float, floor: float = -np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """A raw map's peaks, best first and ``spacing`` diameters apart: working ``(y, x)``, and heights."""
    positions, heights = find_peaks(scores, spacing * picker.diameter / picker.stride, floor)
    distinct = ~shoulders(
        scores, positions, heights, _SHOULDER_REACH * picker.diameter / picker.stride, _SHOULDER_DIP
    )
    return positions[distinct] * picker.stride, heights[distinct]


def lowered(heights: np.ndarray, excess: np.ndarray, scores: torch.Tensor) -> np.ndarray:
    """The heights of a raw map's peaks, less a penalty for each deviation by which a place is too rough.

    A picker scores a lump of ice, or two particles on top of each other, as an especially clear particle.
    """
    return heights - _PENALTY * float(scores[::3, ::3].std(correction=0).clamp_min(1e-12)) * excess.clip(0)
