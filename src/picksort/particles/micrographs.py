"""What the EM steps ask of an image: one plane and one channel."""

from collections.abc import Iterable

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.io.images import Image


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
