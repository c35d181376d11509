"""Sizes as users give them: pixels, or ångströms when written ``180A``."""

import math
import re

from picksort.core.errors import PicksortError

Size = float | str

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(px|a|å|)\s*", re.IGNORECASE)


def to_pixels(size: Size, pixel_size: float | None = None, name: str = "diameter") -> float:
    """A size in pixels. ``pixel_size``, in Å, is needed only for a size in Å; ``name`` is for messages."""
    if not isinstance(size, str):
        value, unit = float(size), ""
    elif found := _SIZE.fullmatch(size):
        value, unit = float(found[1]), found[2].lower()
    else:
        raise PicksortError(f"The {name} '{size}' is not a size. Write pixels as 56, or ångströms as 180A.")
    if not (math.isfinite(value) and value > 0):
        raise PicksortError(f"The {name} must be above zero, not {size}.")
    if unit in ("", "px"):
        return value
    if not pixel_size:
        raise PicksortError(
            f"The {name} is in Å, but the images do not record their pixel size. "
            f"Give --pixel-size, or the {name} in pixels."
        )
    return value / pixel_size


def in_angstroms(size: Size) -> bool:
    """Whether a size needs a pixel size."""
    return isinstance(size, str) and size.strip().lower().endswith(("a", "å"))


def check_pixel_size(pixel_size: float | None) -> None:
    """Refuse a pixel size, in Å, that is given but is not a positive number."""
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise PicksortError(f"The pixel size must be above zero, not {pixel_size}.")
