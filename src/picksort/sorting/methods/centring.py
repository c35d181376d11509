"""Telling crops, which hold one object each, from fields that hold many."""

from collections.abc import Sequence

import numpy as np

_TOO_SMALL_FOR_A_FIELD, _LARGEST_CROP = 128, 400
"""Sides in pixels."""
_CENTRED = 1.4


def may_be_crop(pixels: np.ndarray) -> bool:
    """Whether an image ``(c, h, w)`` is small enough to be of one object."""
    return max(pixels.shape[1:]) <= _LARGEST_CROP


def are_crops(images: Sequence[np.ndarray]) -> bool:
    """Whether images ``(c, h, w)`` are tiny, or are small and typically have their contrast in the middle."""
    if not all(map(may_be_crop, images)):
        return False
    if max(max(pixels.shape[1:]) for pixels in images) <= _TOO_SMALL_FOR_A_FIELD:
        return True
    return bool(np.median([_centring(pixels.mean(axis=0)) for pixels in images]) > _CENTRED)


def _centring(plane: np.ndarray) -> float:
    """How much more the central ninth differs from the border than the whole image does. About 1 for a field."""
    height, width = plane.shape
    contrast = np.abs(plane - np.median(np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])))
    middle = contrast[height // 3 : height - height // 3, width // 3 : width - width // 3]
    return float(middle.mean() / contrast.mean()) if contrast.any() else 1.0
