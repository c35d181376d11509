"""What every image format is turned into: series with named axes, whose frames are read when asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from picksort.core.errors import BadImageError
from picksort.core.sizes import recorded_pixel_size
from picksort.io.limits import MAX_FRAMES, check_pixels

AXES = "PTZCYX"
"""Position (or member of a stack of separate images), time, depth, channel, row, column."""
MOVIE = "It looks like a movie: correct its motion first (RELION, MotionCor2, cryoSPARC) and give the sums"
UNTAGGED = (
    'The file does not say what they are. For channels or times, give `axes="CYX"` or `axes="TYX"`; '
    "for a movie, correct its motion first"
)

_ANGSTROMS = {"pm": 0.01, "a": 1.0, "å": 1.0, "angstrom": 1.0, "nm": 10.0, "mm": 1e7, "cm": 1e8, "m": 1e10}
_ANGSTROMS |= {"meter": 1e10} | dict.fromkeys(["um", "μm", "micron", "microns", "micrometer"], 1e4)


@dataclass(frozen=True)
class Layout:
    """The axes of one series of a file, in the order stored. Only Y and X are kept when of length 1."""

    axes: str
    """Letters of ``AXES``, and ``S`` for the colours of a picture."""
    shape: tuple[int, ...]
    pixel_size: float | None = None
    """In Å, where the file records it and its pixels are square."""
    advice: str = ""
    """What to do with the file, if its planes do not look like a z-stack's."""
    is_ours: bool = False
    """Whether picksort wrote the file."""

    def count(self, axes: str) -> int:
        """The product of the lengths of these axes."""
        return math.prod(length for axis, length in zip(self.axes, self.shape, strict=True) if axis in axes)

    def __str__(self) -> str:
        kinds = {"P": "series", "T": "times", "Z": "planes", "CS": "channels"}
        counts = [f"{count} {kind}" for axes, kind in kinds.items() if (count := self.count(axes)) > 1]
        return ", ".join([*counts, f"{self.count('X')} x {self.count('Y')} px"])


@dataclass(frozen=True)
class Series:
    """A layout, and a function from an index into its leading axes to the frame that the others span."""

    layout: Layout
    frame: Callable[[tuple[int, ...]], np.ndarray]
    leading: int
    """How many of the layout's axes lie outside a frame."""

    def relabelled(self, axes: str | None) -> "Series":
        """With the user's letters for the axes. A single plane needs none, so it is left as it is."""
        if axes is None or len(self.layout.axes) == 2 < len(axes):
            return self
        if len(axes) != len(self.layout.axes):
            shape = " x ".join(map(str, self.layout.shape))
            raise BadImageError(f"it has the shape {shape}, which the axes {axes} do not fit")
        return replace(self, layout=replace(self.layout, axes=axes, advice=""))

    def plane(self, position: int, t: int, z: int) -> np.ndarray:
        """``(channels, height, width)``, in memory of its own and in this machine's byte order."""
        axes, shape = self.layout.axes, self.layout.shape
        check_pixels([length for axis, length in zip(axes, shape, strict=True) if axis in "CSYX"])
        fixed: dict[int, int] = {}
        for letter, number in zip("PTZ", (position, t, z), strict=True):
            for where in reversed([where for where, axis in enumerate(axes) if axis == letter]):
                number, fixed[where] = divmod(number, shape[where])
        inner = tuple(fixed.get(where, slice(None)) for where in range(self.leading, len(axes)))
        outer = [1 if where in fixed else shape[where] for where in range(self.leading)]
        parts = [
            self.frame(tuple(fixed.get(where, step) for where, step in enumerate(steps)))[inner]
            for steps in np.ndindex(*outer)
        ]
        pixels = parts[0] if len(parts) == 1 else np.stack(parts)
        if pixels.dtype.kind not in "buif":
            raise BadImageError(f"its pixels are of type {pixels.dtype}, not real numbers")
        free = [where for where in range(len(axes)) if where not in fixed]
        letters = [axes[where] for where in free]
        pixels = pixels.reshape([shape[where] for where in free])
        pixels = np.moveaxis(pixels, [letters.index("Y"), letters.index("X")], [-2, -1])
        kind = np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("=")
        return np.require(pixels.reshape(-1, *pixels.shape[-2:]), kind, ["C", "W", "E"])


def series_of(
    axes: str,
    shape: Sequence[int],
    frame: Callable[[tuple[int, ...]], np.ndarray],
    leading: int,
    pixel_size: float | None = None,
    advice: str = "",
    is_ours: bool = False,
) -> Series:
    """A series from a reader's own axes, of which the first ``leading`` index its frames."""
    shape = [int(length) for length in shape]
    if min(shape) < 1:
        raise BadImageError("it holds no pixels")
    if math.prod(length for axis, length in zip(axes, shape, strict=True) if axis in "PTZ") > MAX_FRAMES:
        raise BadImageError(f"its frames are past the limit of {MAX_FRAMES:,}")
    kept = [where for where, axis in enumerate(axes) if shape[where] > 1 or axis in "YX"]
    outer, inner = [where for where in kept if where < leading], [where for where in kept if where >= leading]
    if leading > len(axes) - 2:
        raise BadImageError("its frames are not images")
    check_pixels(shape[leading:] if leading else shape[-2:])

    def squeezed(index: tuple[int, ...]) -> np.ndarray:
        given = dict(zip(outer, index, strict=True))
        whole = frame(tuple(given.get(where, 0) for where in range(leading)))
        return whole.reshape([shape[where] for where in inner])

    letters, lengths = "".join(axes[where] for where in kept), tuple(shape[where] for where in kept)
    layout = Layout(letters, lengths, recorded_pixel_size(pixel_size, is_ours), advice, is_ours)
    return Series(layout, squeezed, len(outer))


def square_pixel_size(width: float | None, height: float | None, unit: str | None) -> float | None:
    """The side of a square pixel in Å. None for an oblong one, or a unit that is not a length."""
    factor = _ANGSTROMS.get(str(unit).strip().casefold())
    if not (factor and width) or (height and not math.isclose(width, height, rel_tol=0.01)):
        return None
    return abs(float(width)) * factor


def without_copies(colours: np.ndarray) -> np.ndarray:
    """A picture's ``(c, h, w)`` colours, less an alpha channel that says nothing. A grey picture has one."""
    if len(colours) in (2, 4) and colours[-1].min() == colours[-1].max():
        colours = colours[:-1]
    return colours[:1] if all(np.array_equal(colours[0], other) for other in colours[1:]) else colours
