"""How far from the edge scores begin to fade."""

import numpy as np
import torch

WIDEST = 1.3
"""The widest margin that is ever inferred, in diameters: room for a box of twice the particle."""
WITHOUT_EXAMPLES = 1.0


def edge_distance(positions_yx: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each position's distance to the nearest edge of an image of this ``(..., h, w)`` shape."""
    return np.minimum(positions_yx + 0.5, np.array(shape[-2:]) - 0.5 - positions_yx).min(axis=-1).clip(0)


def fade(distance: np.ndarray, margin: float) -> np.ndarray:
    """The factor on a score at this distance from the edge: 1 from ``margin`` inwards, and never quite 0."""
    if margin <= 0:
        return np.ones_like(distance)
    return 0.02 + 0.98 * np.minimum(distance / margin, 1) ** 3


def looks_like_cells(image: torch.Tensor) -> bool:
    """Whether a prepared image is in colour, or shows distinct objects on an empty ground.

    An electron micrograph is grainy all over, so its grey values are nearly symmetric; contamination and
    stain skew them somewhat to the dark side.
    """
    sample = image[0].flatten()[:: 1 + image[0].numel() // 200_000].double()
    skew = float(((sample - sample.mean()) ** 3).mean() / sample.std().clamp_min(1e-12) ** 3)
    return len(image) > 1 or not -1.4 < skew < 0.8


def infer_margin(cell_like: list[bool], example_distances: np.ndarray) -> float:
    """The margin in diameters, from ``looks_like_cells`` of each image and the examples' edge distances.

    Cells count wherever they are. Particles are wanted as near the edge as the user has clicked one.
    """
    if np.mean(cell_like) > 0.5:
        return 0.0
    if not len(example_distances):
        return WITHOUT_EXAMPLES
    return float(np.floor(min(example_distances.min(), WIDEST) * 20) / 20)
