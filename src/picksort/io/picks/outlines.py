"""An outlined object as one pick."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def outline_centre(rings: Sequence[Any]) -> tuple[float, float, float]:
    """The centroid ``(x, y)`` of outlines of ``(n, 2)`` corners, and the diameter of a disc of their area."""
    moments, area = np.zeros(2), 0.0
    corners = [np.asarray(ring, float)[:, :2] for ring in rings]
    for here in corners:
        after = np.roll(here, -1, axis=0)
        cross = here[:, 0] * after[:, 1] - after[:, 0] * here[:, 1]
        sign = np.sign(cross.sum())
        moments, area = moments + sign * cross @ (here + after) / 6, area + sign * cross.sum() / 2
    x, y = moments / area if area > 0 else np.concatenate(corners).mean(axis=0)
    return x, y, 2 * np.sqrt(area / np.pi)
