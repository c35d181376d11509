"""From series to 2D images: which ones a file holds, and the pixels of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.io.images.layout import AXES, MOVIE, UNTAGGED, Layout, Series, without_copies

PROJECTIONS = ("max", "min", "mean", "sum")
Z_CHOICES = (*PROJECTIONS, "middle", "each")
_LEAST_MOVIE_SIDE = 256

ZChoice = int | str | None
"""A plane's number from 0, ``"middle"``, a projection, or ``"each"`` for every plane as an image of its own."""


@dataclass(frozen=True)
class Image:
    """An image's pixels, and what its file says about them."""

    pixels: np.ndarray
    """``(channels, height, width)``, of the file's own type."""
    pixel_size: float | None = None
    """In Å, where the file records it."""


def checked_z(z: ZChoice) -> ZChoice:
    """A choice as typed, in its one spelling."""
    if z is None:
        return None
    word = str(z).strip().lower()
    if not word.isdecimal() and word not in Z_CHOICES:
        raise PicksortError(f"`z` is a plane's number from 0, or one of {', '.join(Z_CHOICES)}; not '{z}'.")
    return int(word) if word.isdecimal() else word


def checked_axes(axes: str | None) -> str | None:
    """Axes as typed, in capitals."""
    if axes is None:
        return None
    letters = axes.strip().upper()
    if not (set("YX") <= set(letters) <= set(AXES) and len(set(letters)) == len(letters)):
        raise PicksortError(
            f"`axes` names each stored axis once, as in CYX or TZYX, not '{axes}'. "
            "The letters are P (separate images), T, Z, C, Y and X."
        )
    return letters


def planes_of(name: str, layouts: Sequence[Layout], z: ZChoice) -> list[Ref]:
    """A reference to each image in a file. Only an axis with several steps gets a number."""
    each = [layout for layout in layouts for _ in range(layout.count("P"))]
    refs = []
    for number, layout in enumerate(each):
        times, depth = layout.count("T"), layout.count("Z")
        planes: Sequence[int | None] = [None]
        if depth > 1 and z is not None and z not in PROJECTIONS:
            planes = range(depth) if z == "each" else [depth // 2 if z == "middle" else int(z)]
        series = number if len(each) > 1 else None
        refs += [Ref(name, series, t if times > 1 else None, plane) for t in range(times) for plane in planes]
    return refs


def _index(chosen: int | None, count: int, what: str, column: str) -> int:
    if chosen is None and count > 1:
        raise BadImageError(f"it holds {count} {what}, so a table needs the column {column} to say which")
    if not 0 <= (chosen or 0) < count:
        if count == 1:
            raise BadImageError(f"it has no axis {column}, so there is no {column} {chosen}")
        raise BadImageError(f"it holds {count} {what}, counted from 0, so there is no number {chosen}")
    return int(chosen or 0)  # A NumPy integer would overflow as an offset into a large file.


def find_series(layouts: Sequence[Layout], series: int | None) -> tuple[int, int]:
    """Which of a file's layouts a ``series`` number means, and which position in it."""
    ends = np.cumsum([layout.count("P") for layout in layouts])
    number = _index(series, int(ends[-1]), "series", "series")
    which = int(np.searchsorted(ends, number, "right"))
    return which, number - int(ends[which]) + layouts[which].count("P")


def read_plane(found: Sequence[Series], ref: Ref, z: ZChoice) -> Image:
    """The image that a reference names. A projection overrides its ``z``, which overrides any other choice."""
    which, position = find_series([series.layout for series in found], ref.series)
    series, layout = found[which], found[which].layout
    t, depth = _index(ref.t, layout.count("T"), "times", "t"), layout.count("Z")
    if z in PROJECTIONS:
        pixels = _projected(series, position, t, str(z)) if depth > 1 else series.plane(position, t, 0)
    else:
        pixels = series.plane(position, t, _plane_number(series, ref.z, z))
    is_picture = "S" in layout.axes and "C" not in layout.axes
    return Image(without_copies(pixels) if is_picture else pixels, layout.pixel_size)


def _plane_number(series: Series, named: int | None, z: ZChoice) -> int:
    depth = series.layout.count("Z")
    if named is None and depth > 1:
        if z is None:
            raise BadImageError(_why_unusable(series))
        named = depth // 2 if z == "middle" else z if isinstance(z, int) else None
    return _index(named, depth, "planes", "z")


def _why_unusable(series: Series) -> str:
    """Why a stack cannot be used as it is."""
    depth, advice = series.layout.count("Z"), series.layout.advice
    choice = "choose `z`: max, mean, middle, a plane's number or each"
    if advice in (MOVIE, UNTAGGED, "") and _is_movie_frame(series.plane(0, 0, depth // 2)):
        if advice:
            return f"it holds {depth} frames. {MOVIE}"
        advice = MOVIE  # The file calls them depths, as ImageJ does with any stack.
    if advice:
        return f"it holds {depth} planes. {advice}. To use it as a z-stack, {choice}"
    return f"it is a z-stack of {depth} planes: {choice}"


def _is_movie_frame(pixels: np.ndarray) -> bool:
    """Whether a plane is nearly all shot noise, so that neighbours differ as much as any two pixels do."""
    if len(pixels) > 1 or min(pixels.shape[1:]) < _LEAST_MOVIE_SIDE:
        return False
    rows = pixels[0, :: len(pixels[0]) // 64].astype(float)
    with np.errstate(all="ignore"):
        return bool(np.diff(rows).var() > 1.5 * rows.var())


def _projected(series: Series, position: int, t: int, how: str) -> np.ndarray:
    depth = series.layout.count("Z")
    planes = (series.plane(position, t, z) for z in range(depth))
    if how in ("max", "min"):
        return reduce(np.maximum if how == "max" else np.minimum, planes)
    total = next(planes).astype(np.float32)
    for plane in planes:
        total += plane
    return total / np.float32(depth) if how == "mean" else total
