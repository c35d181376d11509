"""The images of a job, whether they are files or arrays."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.formats.images import Image, read_image
from picksort.formats.inputs import PathLike, find_images


@dataclass(frozen=True)
class ImageSet:
    """Images by reference, read when asked for."""

    refs: list[Ref]
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The pixels of the images that are not files, by name."""
    pixel_sizes: Mapping[str, float | None] = field(default_factory=dict)
    """Pixel sizes in Å from a micrograph list, which override the files' own."""
    pixel_size: float | None = None
    """The user's pixel size in Å, which overrides all others."""

    @property
    def names(self) -> list[str]:
        """Each image's ``image`` value, once."""
        return list(dict.fromkeys(ref.image for ref in self.refs))

    def read(self, ref: Ref) -> Image:
        """The whole image of a reference, which need not be one of ``refs``. Its pixels are all finite."""
        image = (
            Image(_channels_first(self.arrays[ref.image])) if ref.image in self.arrays else read_image(ref)
        )
        pixels = image.pixels
        if pixels.dtype.kind == "f" and not all(
            np.isfinite(rows).all() for rows in np.array_split(pixels, 16, 1)
        ):
            raise BadImageError("it has pixels that are NaN or infinite")
        return replace(
            image, pixel_size=self.pixel_size or self.pixel_sizes.get(ref.image) or image.pixel_size
        )


Images = PathLike | np.ndarray | Iterable[PathLike | np.ndarray] | Mapping[str, np.ndarray] | ImageSet
"""Files, folders, globs or micrograph lists; or one array, several, or a mapping of names to arrays."""


def open_images(images: Images, pixel_size: float | None = None) -> ImageSet:
    """List the images that a caller means. Arrays without names are named ``"0"``, ``"1"``, ... by position.

    An array is ``(h, w)``, ``(c, h, w)`` or ``(h, w, c)``: its channels are the shorter end.
    """
    if pixel_size is not None and not 0 < pixel_size < np.inf:
        raise PicksortError(f"The pixel size must be above zero, not {pixel_size}.")
    if isinstance(images, ImageSet):
        return replace(images, pixel_size=pixel_size or images.pixel_size)
    if isinstance(images, Mapping):
        items = {str(name): np.asarray(array) for name, array in images.items()}
    else:
        listed = [images] if isinstance(images, str | os.PathLike | np.ndarray) else images
        items = {str(position): item for position, item in enumerate(listed)}
    found: dict[str, float | None] = {}
    arrays = {}
    for name, item in items.items():
        if isinstance(item, str | os.PathLike):
            found |= find_images([item])
        else:
            arrays[name], found[name] = np.asarray(item), None
    if not found:
        raise PicksortError("No images were given.")
    return ImageSet([Ref(name) for name in found], arrays, found, pixel_size)


def _channels_first(array: np.ndarray) -> np.ndarray:
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif" or not array.size:
        raise BadImageError(
            f"an image is a 2D or 3D array of real numbers, not {array.dtype} of shape {array.shape}"
        )
    if array.ndim == 2:
        return array[None]
    return np.moveaxis(array, -1, 0) if array.shape[-1] < array.shape[0] else array
