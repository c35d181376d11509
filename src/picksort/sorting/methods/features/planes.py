"""Steps that several feature sets take on one channel."""

import numpy as np
from PIL import Image

WORKING_SIDE_PX = 160


def resize(plane: np.ndarray, height: int, width: int, smooth: bool = False) -> np.ndarray:
    """Resample ``(h, w)`` to float32 ``(height, width)`` without aliasing: linearly, or cubically if ``smooth``."""
    plane = np.require(plane, np.float32, ["C", "W"])  # One array type, so kernels compile once.
    if plane.shape == (height, width):
        return plane
    method = Image.Resampling.BICUBIC if smooth else Image.Resampling.BILINEAR
    # Resampling the differences from one pixel keeps a flat plane exactly flat.
    return np.asarray(Image.fromarray(plane - plane[0, 0]).resize((width, height), method)) + plane[0, 0]


def shrink(plane: np.ndarray) -> tuple[np.ndarray, float]:
    """Bring a large plane down to the working size. Also returns input pixels per working pixel."""
    step = max(1.0, max(plane.shape) / WORKING_SIDE_PX)
    height, width = (max(1, round(side / step)) for side in plane.shape)
    return resize(plane, height, width), step


def square(plane: np.ndarray, side: int, share: float = 1.0, smooth: bool = False) -> np.ndarray:
    """The central ``share`` of a plane as ``(side, side)``, in proportion, padded with its border's median."""
    span = max(1, round(max(plane.shape) * share))
    top, left = (max(0, (length - span) // 2) for length in plane.shape)
    part = plane[top : top + span, left : left + span]
    height, width = (max(1, round(length * side / span)) for length in part.shape)
    part = resize(part, height, width, smooth)
    if part.shape == (side, side):
        return part
    fill = np.median(np.concatenate([part[0], part[-1], part[:, 0], part[:, -1]]))
    whole = np.full((side, side), fill, np.float32)
    top, left = ((side - length) // 2 for length in part.shape)
    whole[top : top + part.shape[0], left : left + part.shape[1]] = part
    return whole


def robust_range(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest value, leaving out one in 2,000 at each end so that a hot pixel sets no scale."""
    skip = values.size // 2000
    ordered = np.sort(values, axis=None)
    low, high = ordered[skip], ordered[-1 - skip]
    return (float(low), float(high)) if high > low else (float(ordered[0]), float(ordered[-1]))
