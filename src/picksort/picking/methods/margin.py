"""How far from the edge scores begin to fade."""

import numpy as np
import torch

from picksort.imaging.patches import cut_patches
from picksort.imaging.resample import blur, shrink, to_shrunk

WIDEST = 1.3
"""The widest margin that is ever inferred, in diameters: room for a box of twice the particle."""
WITHOUT_EXAMPLES = 0.8


def edge_distance(positions_yx: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each position's distance to the nearest edge of an image of this ``(..., h, w)`` shape."""
    return np.minimum(positions_yx + 0.5, np.array(shape[-2:]) - 0.5 - positions_yx).min(axis=-1).clip(0)


def fade(distance: np.ndarray, margin: float) -> np.ndarray:
    """The factor on a score at this distance from the edge: 1 from ``margin`` inwards, and never quite 0."""
    if margin <= 0:
        return np.ones_like(distance)
    return 0.02 + 0.98 * np.minimum(distance / margin, 1) ** 3


def looks_like_cells(image: torch.Tensor, diameter: float, examples_yx: np.ndarray) -> bool:
    """Whether a ``(c, h, w)`` image is in colour, or shows bright or scattered objects on an empty ground.

    An electron micrograph is grainy all over, and its grey values are nearly symmetric or lean to the dark.
    Nothing counts as much stronger than the examples are, so a scale bar or a dark corner does not decide.
    """
    if len(image) > 1:
        return True
    small = shrink(image.numpy(), diameter / 8)
    places = torch.tensor(to_shrunk(examples_yx, diameter / 8))
    broad, fine = (_as_strong_as(small - blur(small, sigma), places).double() for sigma in (16, 2))
    broad = (broad - broad.mean()) / broad.std().clamp_min(1e-30)
    return bool((broad**3).mean() > 1 or fine.abs().median() < 0.3 * fine.std())


def _as_strong_as(image: torch.Tensor, places_yx: torch.Tensor) -> torch.Tensor:
    limit = 1.5 * float(cut_patches(image, places_yx, 9).abs().amax(dim=(1, 2, 3)).median())
    return image.clamp(-limit, limit)


def infer_margin(cells: bool, example_distances: np.ndarray) -> float:
    """The margin in diameters, from the kind of object and the examples' distances to the edge.

    Cells count wherever they are. Particles are wanted as near the edge as the user has clicked one.
    """
    if cells:
        return 0.0
    if not len(example_distances):
        return WITHOUT_EXAMPLES
    return float(np.floor(min(example_distances.min(), WIDEST) * 20) / 20)
