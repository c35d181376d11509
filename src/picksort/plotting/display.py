"""Pixels as 8-bit pictures, and pictures as bytes. Loads no matplotlib, so that the workbench starts at once."""

import io
import warnings
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def display_limits(pixels: np.ndarray) -> np.ndarray:
    """``(2, c, 1, 1)``: the values of each channel of ``(c, h, w)`` pixels that show as black and as full."""
    step = max(1, int((pixels[0].size / 100_000) ** 0.5))
    return np.percentile(pixels[:, ::step, ::step], [0.2, 99.8], axis=(1, 2), keepdims=True).astype("f4")


def for_display(pixels: np.ndarray, limits: np.ndarray | None = None) -> np.ndarray:
    """``(c, h, w)`` pixels as 8-bit ``(h, w)`` grey or ``(h, w, 3)`` colour, with each channel stretched."""
    low, high = display_limits(pixels) if limits is None else limits
    scaled = np.clip((pixels - low) / np.maximum(high - low, 1e-20), 0, 1)
    if len(scaled) == 1:
        return (scaled[0] * 255).astype(np.uint8)
    # Two channels show as magenta and green; channels past the third add cyan, magenta and yellow.
    tints = [(1, 0, 1), (0, 1, 0)] if len(scaled) == 2 else [*np.eye(3), *(1 - np.eye(3))]
    mixed = np.tensordot(scaled, np.resize(np.array(tints, "f4"), (len(scaled), 3)), axes=(0, 0))
    return (np.minimum(mixed, 1) * 255).astype(np.uint8)


def jpeg(picture: np.ndarray, longest_side: int | None = None) -> bytes:
    """Encode a picture from ``for_display``, reduced if it is larger than ``longest_side``."""
    image, data = Image.fromarray(picture), io.BytesIO()
    if longest_side:
        image.thumbnail((longest_side, longest_side))
    image.save(data, "JPEG", quality=88, subsampling=0)
    return data.getvalue()


def figure_png(figure: "Figure") -> bytes:
    """Draw a figure."""
    data = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A file name in a script that the font lacks.
        figure.savefig(data, format="png", pil_kwargs={"compress_level": 3})
    return data.getvalue()
