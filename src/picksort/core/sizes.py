"""Sizes as users give them, in pixels or as ``180A``, and the one rule for when a pixel size is known."""

import math
import re

from picksort.core.errors import PicksortError

Size = float | str

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(px|a|å|)\s*", re.IGNORECASE)
_INCH = 2.54e8
_PLACEHOLDERS = (1.0, 1e4, 1e8, 1e10, *(_INCH / dots for dots in (1, 72, 96, 150, 300, 600)))
"""What programs write for a pixel size that they do not know, in Å: 1 Å, 1 µm, 1 cm, 1 m, and the usual dpi."""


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
    return value / needed_pixel_size(pixel_size, f"A {name} in Å")


def in_angstroms(size: Size) -> bool:
    """Whether a size needs a pixel size."""
    return isinstance(size, str) and size.strip().lower().endswith(("a", "å"))


def recorded_pixel_size(size: float | None, is_ours: bool = False) -> float | None:
    """A header's pixel size in Å, or None if it only stands for "unknown". picksort writes no such placeholder.

    >>> recorded_pixel_size(1.06), recorded_pixel_size(1.0), recorded_pixel_size(0.0)
    (1.06, None, None)
    """
    if size is None or not 1e-6 < size < math.inf:
        return None
    is_placeholder = not is_ours and any(math.isclose(size, usual, rel_tol=1e-5) for usual in _PLACEHOLDERS)
    return None if is_placeholder else round(float(size), 6)


def needed_pixel_size(pixel_size: float | None, what: str) -> float:
    """The pixel size, or an error that asks for it. ``what`` starts the sentence, as in "Fitting a CTF"."""
    if not pixel_size:
        raise PicksortError(
            f"{what} needs the pixel size, which the files do not record "
            "(a header of exactly 1 Å means unknown). Give `pixel_size`."
        )
    return pixel_size


def check_pixel_size(pixel_size: float | None) -> None:
    """Refuse a pixel size, in Å, that is given but is not a positive number."""
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise PicksortError(f"The pixel size must be above zero, not {pixel_size}.")
