"""Writing computed images in a form that suits the program which made their source."""

from pathlib import Path

import numpy as np
import tifffile

from picksort.core.names import is_mrc
from picksort.io.images import write_mrc


def raster_suffix(source: str) -> str:
    """``.mrc`` for what comes of an MRC file, else ``.tif``, which can hold channels."""
    return ".mrc" if is_mrc(source) else ".tif"


def write_raster(pixels: np.ndarray, path: Path, pixel_size: float | None = None) -> None:
    """Write ``(c, h, w)`` pixels in float32, as MRC (the first channel) or ImageJ TIFF. The pixel size is in Å."""
    if path.suffix == ".mrc":
        write_mrc(pixels[0], path, pixel_size)
        return
    tifffile.imwrite(
        path,
        pixels.astype(np.float32, copy=False),
        imagej=True,
        software="picksort",
        resolution=(10 / pixel_size,) * 2 if pixel_size else None,
        metadata={"axes": "CYX"} | ({"unit": "nm"} if pixel_size else {}),
    )
