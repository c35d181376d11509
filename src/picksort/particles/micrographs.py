"""What the EM steps ask of an image: one plane, one channel and a known pixel size."""

from collections.abc import Iterable

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.io.images import Image


def known_pixel_size(ref: Ref, pixel_size: float | None) -> float:
    """Ask for an image's pixel size if it has none."""
    if not pixel_size:
        raise PicksortError(f"{ref} does not record its pixel size. Give `pixel_size`.")
    return pixel_size


def one_plane_each(refs: Iterable[Ref]) -> dict[str, Ref]:
    """Each file's one plane. CTF tables and STAR files cannot tell the planes of a file apart."""
    planes: dict[str, Ref] = {}
    for ref in refs:
        if planes.setdefault(ref.image, ref) != ref:
            raise PicksortError(f"{ref.image} holds several images. Give each micrograph a file of its own.")
    return planes


def grey(image: Image) -> np.ndarray:
    """An image's ``(h, w)`` pixels: its one channel, or the mean of several."""
    return image.pixels[0] if len(image.pixels) == 1 else image.pixels.mean(axis=0, dtype=np.float32)
