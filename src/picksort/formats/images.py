"""The one image reader, and the MRC writer. Rows come in the order in which the file stores them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mrcfile
import numpy as np
import tifffile
from mrcfile import utils as mrc_utils
from mrcfile.dtypes import HEADER_DTYPE
from PIL import ImageFile, JpegImagePlugin, PngImagePlugin

from picksort.core.errors import BadImageError
from picksort.core.names import IMAGE_SUFFIXES, MRC_SUFFIXES, TIFF_SUFFIXES
from picksort.core.reference import Ref

MAX_PIXELS = 1 << 30
"""The most values that one image may hold: eleven super-resolution K3 micrographs."""

_IMOD_STAMP = 1146047817


@dataclass(frozen=True)
class Image:
    """An image's pixels, and what its file says about them."""

    pixels: np.ndarray
    """``(channels, height, width)``, of the file's own type."""
    pixel_size: float | None = None
    """In Å, where the file records it."""


def read_image(ref: Ref | str | Path) -> Image:
    """Read the whole image that a reference names. Raises ``BadImageError``, with the reason, if it cannot."""
    ref = ref if isinstance(ref, Ref) else Ref(str(ref))
    path = Path(ref.image)
    with _explained(path):
        if path.suffix.lower() in MRC_SUFFIXES:
            sections, pixel_size = open_mrc(path)
            section = sections[_plane_index(ref.z, len(sections), "sections")]
            return Image(_as_bytes_were_meant(np.array(section), path)[None], pixel_size)
        return Image(_read_tiff(path, ref) if path.suffix.lower() in TIFF_SUFFIXES else _read_picture(path))


def image_shape(path: str | Path) -> tuple[int, int]:
    """An image's ``(height, width)``, from its header alone."""
    path = Path(path)
    with _explained(path):
        if path.suffix.lower() in MRC_SUFFIXES:
            return open_mrc(path)[0].shape[1:]
        if path.suffix.lower() in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as tiff:
                return tiff.series[0].sizes["height"], tiff.series[0].sizes["width"]
        with _open_picture(path) as picture:
            return picture.height, picture.width


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into a ``BadImageError``."""
    if not path.is_file():
        raise BadImageError("there is no such file")
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise BadImageError(f"its type is not one of {', '.join(IMAGE_SUFFIXES)}")
    try:
        yield
    except (BadImageError, MemoryError):
        raise
    except Exception as error:
        raise BadImageError(f"it cannot be read ({error})") from error


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_PIXELS:
        raise BadImageError(f"its {' x '.join(map(str, shape))} pixels are past the limit of {MAX_PIXELS:,}")


def _plane_index(chosen: int | None, count: int, what: str) -> int:
    if chosen is None and count > 1:
        raise BadImageError(
            f"it holds {count} {what}, not one image; sum or project them, or save each alone"
        )
    if not 0 <= (chosen or 0) < count:
        raise BadImageError(f"it holds {count} {what}, so there is no number {chosen}")
    return chosen or 0


def _mrc_header(path: Path) -> np.void:
    """The header, in the byte order that gives a known mode and sizes. Real files' stamps are often wrong."""
    with path.open("rb") as file:
        raw = file.read(HEADER_DTYPE.itemsize)
    if len(raw) == HEADER_DTYPE.itemsize:
        for order in "<>":
            header = np.frombuffer(raw, HEADER_DTYPE.newbyteorder(order))[0]
            sane = all(0 < header[side] < 1 << 24 for side in ("nx", "ny", "nz")) and header["nsymbt"] >= 0
            if sane and header["mode"] in (0, 1, 2, 6, 12):
                return header
    raise BadImageError("it is not an MRC file of mode 0, 1, 2, 6 or 12")


def open_mrc(path: Path) -> tuple[np.ndarray, float | None]:
    """Map an MRC file as read-only ``(sections, height, width)``; also gives its pixel size in Å, if known."""
    header = _mrc_header(path)
    kind = mrc_utils.dtype_from_mode(int(header["mode"])).newbyteorder(header.dtype["mode"].byteorder)
    shape = (int(header["nz"]), int(header["ny"]), int(header["nx"]))
    start = HEADER_DTYPE.itemsize + int(header["nsymbt"])
    needed, found = start + math.prod(shape) * kind.itemsize, path.stat().st_size
    if found < needed:
        raise BadImageError(f"it is cut short: {found:,} bytes of {needed:,}")
    _check_size(shape[1:])
    pixel_size = float(header["cella"]["x"]) / int(header["mx"]) if header["mx"] > 0 else 0.0
    known = round(pixel_size, 6) if 0 < pixel_size < math.inf else None
    return np.memmap(path, kind, "r", start, shape), known


def _as_bytes_were_meant(section: np.ndarray, path: Path) -> np.ndarray:
    """Programs disagree on the sign of mode 0: follow IMOD's flag, else take the smoother reading."""
    if section.dtype != np.int8:
        return section.astype(section.dtype.newbyteorder("="), copy=False)
    header = _mrc_header(path)
    stamp, flags = np.frombuffer(header.tobytes(), header.dtype["mode"], 2, 152)
    if stamp == _IMOD_STAMP:
        return section if flags & 1 else section.view(np.uint8)
    rows = section[:: max(1, len(section) // 256)]
    signed, unsigned = (np.abs(np.diff(a.astype(np.int16))).sum() for a in (rows, rows.view(np.uint8)))
    as_unsigned = unsigned < signed or (unsigned == signed and header["dmax"] > 127)
    return section.view(np.uint8) if as_unsigned else section


def _read_tiff(path: Path, ref: Ref) -> np.ndarray:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[_plane_index(ref.series, len(tiff.series), "series")]
        _check_size(series.shape)
        for axis, length in zip(series.axes, series.shape, strict=True):
            if axis not in "CSYX":
                _plane_index(ref.t if axis == "T" else ref.z, length, "times" if axis == "T" else "planes")
        page = series.keyframe
        chosen = [
            slice(None) if axis in "CSYX" else (ref.t if axis == "T" else ref.z) or 0 for axis in series.axes
        ]
        pixels, axes = series.asarray()[tuple(chosen)], [axis for axis in series.axes if axis in "CSYX"]
        pixels = np.moveaxis(pixels, [axes.index("Y"), axes.index("X")], [-2, -1])
        pixels = pixels.reshape(-1, *pixels.shape[-2:])
        if pixels.dtype.kind not in "buif":
            raise BadImageError(f"its pixels are of type {pixels.dtype}")
        # ImageJ saves a display table as a palette; the stored numbers are then the measurements.
        if (
            page.photometric == tifffile.PHOTOMETRIC.PALETTE
            and not tiff.is_imagej
            and page.colormap is not None
        ):
            return _without_copies(page.colormap[:, pixels[0]])
        if page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR) and "C" not in axes:
            opaque = len(pixels) == 4 and pixels[3].min() == pixels[3].max()
            return _without_copies(pixels[:3] if opaque else pixels)
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels


def _open_picture(path: Path) -> ImageFile.ImageFile:
    """Open by content. ``PIL.Image.open`` would apply Pillow's own limit, which real micrographs pass."""
    with path.open("rb") as file:
        is_png = file.read(4) == b"\x89PNG"
    return (PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile)(str(path))


def _read_picture(path: Path) -> np.ndarray:
    with _open_picture(path) as picture:
        _check_size(picture.size)
        if picture.mode in ("L", "I", "I;16", "F"):
            return np.asarray(picture)[None]
        # Going through RGBA keeps Pillow from warning about palettes with transparency.
        return _without_copies(np.moveaxis(np.asarray(picture.convert("RGBA")), -1, 0)[:3])


def _without_copies(colours: np.ndarray) -> np.ndarray:
    """A grey picture saved in colour has one channel."""
    return colours[:1] if all(np.array_equal(colours[0], other) for other in colours[1:]) else colours


def write_mrc(pixels: np.ndarray, path: Path, pixel_size: float | None = None) -> None:
    """Write an image, a volume or (as ``.mrcs``) a stack in float32. An unknown pixel size is written as 0."""
    with mrcfile.new(path, np.ascontiguousarray(pixels, dtype=np.float32), overwrite=True) as mrc:
        if path.suffix.lower() == ".mrcs" and pixels.ndim == 3:
            mrc.set_image_stack()
        mrc.voxel_size = pixel_size or 0.0
        mrc.header.label[0] = b"picksort"  # In place of a time stamp, so that a rerun gives the same bytes.
