"""Label masks, as Cellpose, StarDist and napari save them, read as one pick an object."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import TIFF_SUFFIXES
from picksort.io.images import read_layouts
from picksort.io.images.opening import open_file
from picksort.io.images.planes import planes_of, read_plane
from picksort.io.limits import check_pixels
from picksort.io.picks.base import Columns, Format, PickedImage, joined


def _read_mask(path: Path, image: PickedImage) -> Columns:
    found = []
    try:
        with open_file(path, _axes_of(path, image)) as series:
            layouts, stacks = [each.layout for each in series], defaultdict(list)
            for ref in planes_of(str(path), layouts, "each"):
                stacks[ref.series, ref.t].append(ref)
            shape = (layouts[0].count("Y"), layouts[0].count("X"))
            if image.layout and len(layouts) == 1 and (size := image.shape("")) != shape:
                raise BadImageError(
                    f"it is {shape[1]} x {shape[0]} px, but {image.name} is {size[1]} x {size[0]}"
                )
            for (number, t), refs in stacks.items():
                check_pixels((len(refs), *shape))
                objects = _objects(np.stack([_labels(read_plane(series, ref, None).pixels) for ref in refs]))
                plane = {"series": number, "t": t}
                objects |= {name: [own] * len(objects["x"]) for name, own in plane.items() if own is not None}
                found.append(objects)
    except BadImageError as error:
        raise PicksortError(f"{path} cannot be used as a mask: {error}.") from error
    return {name: own.to_numpy() for name, own in joined([""] * len(found), found).items() if name != "image"}


def _axes_of(path: Path, image: PickedImage) -> str | None:
    """Masks are saved without metadata. One of its image's shape, channels aside, has its image's axes."""
    if image.layout is None:
        return None
    lengths = zip(image.layout.axes, image.layout.shape, strict=True)
    own = {axis: length for axis, length in lengths if axis not in "CS"}
    return "".join(own) if tuple(own.values()) == read_layouts(path)[0].shape else None


def _labels(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == "f" and not (np.isfinite(pixels).all() and (pixels % 1 == 0).all()):
        raise BadImageError("its values are not whole numbers")
    if len(pixels) == 1:
        return pixels[0]
    if len(pixels) > 4:
        raise BadImageError(f"it has {len(pixels)} channels")
    packed = np.tensordot(1 << 16 * np.arange(len(pixels)), pixels, 1)  # One number for each colour.
    colours, labels = np.unique(packed, return_inverse=True)
    background = 0 if colours[0] == 0 else np.bincount(labels.ravel()).argmax()
    return np.where(labels == background, 0, labels + 1).reshape(pixels.shape[1:])


def _objects(labels: np.ndarray) -> Columns:
    """The centroid of each object in ``(z, y, x)`` labels, and the diameter of its widest plane."""
    inside = labels[..., 1:] != 0
    touching = inside & (labels[..., :-1] != 0)
    if (touching & (labels[..., 1:] != labels[..., :-1])).sum() > 0.3 * inside.sum() > 30:
        raise BadImageError("it looks like a picture, not like numbered objects on a background of 0")
    if len(np.unique(labels[labels != 0])) == 1:  # A binary mask: its objects are what is connected.
        from scipy import ndimage

        labels = ndimage.label(labels, np.ones((3, 3, 3)))[0]
    z, y, x = np.nonzero(labels)
    which = np.unique(labels[z, y, x], return_inverse=True)[1]
    sizes = np.bincount(which)
    slices, areas = np.unique(which * len(labels) + z, return_counts=True)
    widest = np.zeros(len(sizes))
    np.maximum.at(widest, slices // len(labels), areas)
    columns = {"x": np.bincount(which, x) / sizes, "y": np.bincount(which, y) / sizes}
    depth = {"z": (np.bincount(which, z) / sizes).round()} if len(labels) > 1 else {}
    return columns | depth | {"diameter": 2 * np.sqrt(widest / np.pi)}


MASKS = Format((*TIFF_SUFFIXES, ".png", ".nii", ".nii.gz"), _read_mask)
