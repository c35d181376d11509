"""Intensity statistics on 13 concentric rings: 130 features that do not change when the object turns."""

from functools import lru_cache

import numpy as np

from picksort.sorting.methods.features.moments import intensity_statistics
from picksort.sorting.methods.features.names import INTENSITY, RING_COUNT
from picksort.sorting.methods.features.planes import shrink


def rings(plane: np.ndarray) -> np.ndarray:
    """The values of ``names.RINGS`` for one channel ``(h, w)``. The rings fill the largest centred circle."""
    plane, _ = shrink(plane)
    out = np.zeros((RING_COUNT, len(INTENSITY)))
    for members, row in zip(_layout(*plane.shape), out, strict=True):
        intensity_statistics(plane.take(members), row)
    return out.ravel()


@lru_cache(maxsize=64)
def _layout(height: int, width: int) -> list[np.ndarray]:
    """Each ring's flat pixel indices. A ring is over a pixel wide, so in a small image neighbours overlap."""
    radius = np.hypot(*np.ogrid[(1 - height) / 2 : height / 2, (1 - width) / 2 : width / 2]).ravel()
    pitch = min(height, width) / 2 / RING_COUNT
    half = max(pitch / 2, 0.71)
    return [np.flatnonzero(np.abs(radius - (ring + 0.5) * pitch) <= half) for ring in range(RING_COUNT)]
