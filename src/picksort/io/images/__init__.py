"""The one image reader, and the MRC writer. Rows come in the order in which the file stores them."""

import os
from pathlib import Path

from picksort.core.errors import BadImageError
from picksort.core.reference import Ref
from picksort.io.images.layout import Layout
from picksort.io.images.mrc import open_mrc, write_mrc
from picksort.io.images.opening import open_file
from picksort.io.images.planes import Image, ZChoice, checked_axes, checked_z, read_plane

__all__ = [
    "Image",
    "Layout",
    "ZChoice",
    "known_layouts",
    "open_mrc",
    "read_image",
    "read_layouts",
    "write_mrc",
]


def read_image(ref: Ref | str | os.PathLike[str], *, z: ZChoice = None, axes: str | None = None) -> Image:
    """Read one 2D image, with all its channels. Raises ``BadImageError``, with the reason, if it cannot.

    Parameters
    ----------
    ref
        A file, or a ``Ref`` that also names a series, a time or a plane in it.
    z
        For a z-stack: a plane's number from 0, ``"middle"``, ``"max"``, ``"min"``, ``"mean"`` or ``"sum"``.
    axes
        The stored axes, such as ``"CYX"``, in place of what the file says.

    Returns
    -------
    Image
        ``pixels``, of shape ``(channels, height, width)`` and the file's own type, with rows in the order
        stored; and ``pixel_size`` in Å, or None where the file records none or only a placeholder.

    Examples
    --------
    >>> import numpy as np, picksort, tifffile
    >>> _ = tifffile.imwrite("stack.tif", np.ones((5, 48, 64), "uint16"), imagej=True, metadata={"axes": "ZYX"})
    >>> picksort.read_image("stack.tif", z="max").pixels.shape
    (1, 48, 64)
    """
    ref = ref if isinstance(ref, Ref) else Ref(os.fspath(ref))
    z = checked_z(z)
    with open_file(Path(ref.image), checked_axes(axes)) as series:
        return read_plane(series, ref, z)


def read_layouts(path: str | os.PathLike[str], axes: str | None = None) -> list[Layout]:
    """The axes and pixel size of each series in a file, from its header alone."""
    with open_file(Path(path), checked_axes(axes)) as series:
        return [each.layout for each in series]


def known_layouts(path: str | os.PathLike[str], axes: str | None = None) -> list[Layout]:
    """``read_layouts``, or none for a file that is missing or cannot be read."""
    try:
        return read_layouts(path, axes)
    except BadImageError:
        return []
