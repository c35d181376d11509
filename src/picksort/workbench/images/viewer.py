"""What the viewer shows: an image, smoothed or not, or what a picker makes of it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from picksort.core.errors import BadImageError, PicksortError
from picksort.io.images import Image
from picksort.plotting.display import for_display, jpeg
from picksort.workbench.images.library import Entry, Library
from picksort.workbench.images.pyramid import TILE, Pyramid, binned, limits_for, smoothed
from picksort.workbench.memo import Memo
from picksort.workbench.pick.picks import Picking

ViewName = Literal["image", "denoised", "textons", "confidence"]

_THUMBNAIL = 112
_NOISY = 0.4
"""The share of the variance that is noise, from which an image is smoothed unasked."""


@dataclass(frozen=True)
class View:
    """One way to look at an image."""

    name: ViewName = "image"
    sigma: float | None = 0.0
    """Of the image's Gaussian low-pass filter, in pixels. None smooths only an image that is mostly noise."""


class Viewing:
    """Reads images, and keeps the last few in memory."""

    def __init__(self, library: Library, picking: Picking) -> None:
        self._library, self._picking = library, picking
        self._images, self._views, self._thumbnails = Memo(1 << 30), Memo(1 << 28), Memo(1 << 25)

    def read(self, image: int) -> tuple[Image, Pyramid]:
        """An image as its file has it, and its levels."""
        entry = self._library.entry(image)

        def compute() -> tuple[Image, Pyramid]:
            read = self._read(entry)
            return read, Pyramid(read.pixels)

        return self._images.get(entry, compute, lambda pair: pair[1].nbytes)

    def describe(self, image: int, view: View) -> dict[str, Any]:
        """An image's size in pixels, its pixel size in Å, and where the tiles of a view lie."""
        read, pyramid = self.read(image)[0], self.pyramid(image, view)
        height, width = read.pixels.shape[1:]
        pixel_size = self._library.images([]).pixel_size or read.pixel_size
        return {"width": width, "height": height, "pixel_size": pixel_size, **pyramid.geometry()}

    def pyramid(self, image: int, view: View) -> Pyramid:
        """The levels of a view."""
        read, plain = self.read(image)
        if view == View():
            return plain
        picking = self._picking
        made_by = view.name != "image" and (picking.run, picking.diameter_in(image), picking.margin)

        def compute() -> Pyramid:
            if view.name == "image":
                return _low_pass(read.pixels, view.sigma) if view.sigma else _legible(plain)
            from picksort.workbench.pick.stages import stage_pyramid

            return stage_pyramid(view.name, self._library.entry(image).ref, self._picking)

        return self._views.get((self._library.entry(image), view, made_by), compute, lambda made: made.nbytes)

    def thumbnail(self, image: int) -> bytes:
        """A small JPEG of a whole image."""
        entry = self._library.entry(image)

        def compute() -> bytes:
            pixels = self._read(entry).pixels
            small = binned(pixels, max(1, max(pixels.shape[1:]) // (2 * _THUMBNAIL)))
            return jpeg(for_display(small, limits_for(pixels, small)), _THUMBNAIL)

        return self._thumbnails.get(entry, compute, len)

    def _read(self, entry: Entry) -> Image:
        images = replace(self._library.images([]), pixel_size=None)
        if images.reading.z is None and entry.ref.image in images.stacks:
            raise PicksortError(f"{entry.title} is a z-stack. Choose above which plane or projection to use.")
        try:
            return images.read(entry.ref)
        except BadImageError as error:
            raise PicksortError(f"{entry.title} cannot be shown: {error}.") from error


def _low_pass(pixels: np.ndarray, sigma: float) -> Pyramid:
    size = max(1, int(sigma / 1.2))
    return Pyramid(smoothed(binned(pixels, size), sigma / size), size)


def _legible(plain: Pyramid) -> Pyramid:
    """An image as it is, unless neighbouring pixels barely agree even when it fits the screen, as in cryo-EM."""
    size = math.ceil(max(plain.pixels.shape[1:]) / TILE)
    small = plain.level(0)[0] if size == 2**plain.finest else binned(plain.pixels, size)
    rows = small[0, ::8].astype(np.float32)
    if rows.shape[1] < 2 or np.diff(rows).var() <= 2 * _NOISY * rows.var():
        return plain
    return Pyramid(smoothed(small, 1.0), size)
