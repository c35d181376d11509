"""Arrays in memory, read as files are."""

import numpy as np

from picksort.core.errors import BadImageError
from picksort.io.images.layout import Series, series_of

_MOST_UNNAMED_CHANNELS = 16


def array_series(array: np.ndarray, axes: str | None) -> Series:
    """An array as a series. Without ``axes``, the shorter end of a 3D array is its channels."""
    described = f"{array.dtype} of shape {array.shape}"
    if array.dtype.kind not in "buif" or not array.size or array.ndim < 2:
        raise BadImageError(f"an image is a 2D or 3D array of real numbers, not {described}")
    if array.ndim == 2 and (axes is None or len(axes) > 2):
        axes = "YX"
    elif axes is None and array.ndim == 3 and min(array.shape[::2]) <= _MOST_UNNAMED_CHANNELS:
        axes = "YXC" if array.shape[-1] < array.shape[0] else "CYX"
    if axes is None or len(axes) != array.ndim:
        raise BadImageError(
            f"it is an array of {described}: give a list of images, or give open_images a letter for each "
            'axis, such as `axes="PYX"` for separate images or `axes="ZYX"`'
        )
    return series_of(axes, array.shape, lambda _: array, 0)
