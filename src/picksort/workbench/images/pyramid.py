"""An image at ever coarser scales, cut into tiles for the viewer."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.plotting.display import display_limits, for_display, jpeg
from picksort.workbench.memo import Memo

TILE = 1024
_FULL_RANGE = np.array([0, 255], np.float32).reshape(2, 1, 1, 1)


def binned(pixels: np.ndarray, size: int) -> np.ndarray:
    """The means of square blocks of ``(c, h, w)`` pixels. Blocks cut by the far edges average what they hold.

    ``imaging.resample`` would load torch, which takes longer than the first image may.
    """
    if size == 1:
        return pixels
    for _ in range(2):
        total = pixels[:, ::size].astype(np.float32, order="K")
        for offset in range(1, size):
            rows = pixels[:, offset::size]
            total[:, : rows.shape[1]] += rows
        total /= np.minimum(size, pixels.shape[1] - np.arange(0, pixels.shape[1], size, dtype=np.float32))[
            :, None
        ]
        pixels = total.swapaxes(1, 2)
    return pixels


def smoothed(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """The Gaussian blur of ``(c, h, w)`` pixels, in float32."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(pixels.astype(np.float32, copy=False), sigma, axes=(1, 2), truncate=3)


def limits_for(pixels: np.ndarray, sample: np.ndarray | None = None) -> np.ndarray:
    """How to stretch pixels, judged on a ``sample`` made from them. Bright 8-bit colour stays as it is."""
    limits = display_limits(pixels if sample is None else sample)
    return _FULL_RANGE if pixels.dtype == np.uint8 and len(pixels) == 3 and limits.max() > 128 else limits


@dataclass
class Pyramid:
    """Level 0 fits in one tile, and each further level is twice as fine, up to the pixels themselves."""

    pixels: np.ndarray
    """``(c, h, w)``."""
    factor: float = 1.0
    """The image's own pixels for each of these."""
    offset: float = 0.0
    """Where the outer corner of the first pixel lies, from that of the image's own first pixel."""
    is_picture: bool = False
    """Whether the pixels are 8-bit colours already, to be shown as they are."""
    _levels: Memo = field(default_factory=lambda: Memo(1 << 40))

    @property
    def finest(self) -> int:
        """The number of the last level."""
        return max(0, math.ceil(math.log2(max(self.pixels.shape[1:]) / TILE)))

    @property
    def nbytes(self) -> int:
        """The memory that it takes with all its levels."""
        return self.pixels.nbytes + self.pixels.size * 4 // 3

    def geometry(self) -> dict[str, Any]:
        """What the viewer needs to place the tiles."""
        height, width = self.pixels.shape[1:]
        scale = {"factor": self.factor, "offset": self.offset}
        return {"columns": width, "rows": height, "finest": self.finest, "tile": TILE, **scale}

    def level(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A level's pixels and display limits. Binning lowers the noise, so each level has limits of its own."""

        def compute() -> tuple[np.ndarray, np.ndarray]:
            pixels = binned(self.pixels, 2 ** (self.finest - number))
            return pixels, _FULL_RANGE if self.is_picture else limits_for(self.pixels, pixels)

        return self._levels.get(number, compute, lambda _: 0)

    def tile(self, level: int, column: int, row: int) -> bytes:
        """One tile as JPEG."""
        if 0 <= level <= self.finest and min(column, row) >= 0:
            pixels, limits = self.level(level)
            part = pixels[:, row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE]
            if part.size:
                return jpeg(for_display(part, limits))
        raise PicksortError("That part lies outside the image.")
