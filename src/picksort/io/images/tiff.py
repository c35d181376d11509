"""TIFF files, with the axes and pixel size that ImageJ, OME and microscopes' variants record."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from picksort.core.errors import BadImageError
from picksort.io.images.layout import MOVIE, UNTAGGED, Series, series_of, square_pixel_size
from picksort.io.limits import check_length

_LETTERS = {**{axis: axis for axis in "TZCSYX"}, "I": "Z", "Q": "Z", "E": "C", "H": "C"}
_BEST_RATIO: dict[int, int] = {
    COMPRESSION.NONE: 1,
    COMPRESSION.PACKBITS: 128,
    COMPRESSION.LZW: 4096,
    COMPRESSION.DEFLATE: 1100,
    COMPRESSION.ADOBE_DEFLATE: 1100,
}
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296  # Tags are slow to find by name.
_REMEMBERED_FROM = 16
_recent: dict[tuple[object, ...], list[Series]] = {}


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """The file's series, less thumbnails. A long file's list of pages is parsed once, not once a frame."""
    status = path.stat()
    key = (path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    found = _recent.get(key) or _parse(path)
    if sum(series.layout.count("PTZ") for series in found) >= _REMEMBERED_FROM:
        _recent[key] = found
        for old in list(_recent)[:-4]:
            _recent.pop(old, None)
    yield found


def _parse(path: Path) -> list[Series]:
    # Each file of a multi-file OME set would otherwise give the whole set, and all be counted many times.
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        if tiff.is_eer:
            raise BadImageError(f"it is an EER file. {MOVIE}")
        if not tiff.series:
            raise BadImageError("it is cut short, or holds no image")
        whole = [each for each in tiff.series if not each.keyframe.is_reduced] or tiff.series
        lock = threading.Lock()
        described = _ome_pixels(tiff.ome_metadata) if tiff.ome_metadata else []
        return [
            _series(tiff, each, lock, _pixel_size(tiff, each.keyframe, ome))
            for each, ome in zip(whole, chain(described, repeat(None)), strict=False)
        ]


def _ome_pixels(description: str) -> list[dict[str, str]]:
    """The attributes of each image's ``Pixels`` element. Broken XML leaves a plain TIFF."""
    try:
        return [pixels.attrib for pixels in ElementTree.fromstring(description).iterfind(".//{*}Pixels")]
    except ElementTree.ParseError:
        return []


def _series(
    tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, lock: threading.Lock, pixel_size: float | None
) -> Series:
    page, handle, shape = series.keyframe, tiff.filehandle, series.shape
    _check_held(tiff, series)
    leading = next(count for count in range(len(shape) + 1) if math.prod(shape[count:]) <= page.size)
    leading = min(leading, series.axes.index("Y"))
    start, palette = series.dataoffset, _palette(tiff, page)

    def frame(index: tuple[int, ...]) -> np.ndarray:
        number = int(np.ravel_multi_index(index, shape[:leading])) if index else 0
        with lock:
            handle.open()
            try:
                if start is not None:
                    kind = tiff.byteorder + series.dtype.char
                    pixels = handle.read_array(kind, page.size, start + number * page.nbytes)
                elif (own := series[number]) is None:
                    raise BadImageError(f"its page {number + 1} is missing")
                else:
                    check_length(handle.size, max(np.add(own.dataoffsets, own.databytecounts)))
                    pixels = own.asarray(maxworkers=1)
            finally:
                handle.close()
        return pixels if palette is None else palette[pixels]

    axes = "".join(_LETTERS.get(axis, "P") for axis in series.axes)
    if page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and not {1, 2} & set(page.extrasamples):
        axes = axes.replace("S", "C")
    if palette is not None:
        axes, shape = f"{axes}S", (*shape, 3)
    return series_of(axes, shape, frame, leading, pixel_size, _advice(series), page.software == "picksort")


def _check_held(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    """Refuse a file that cannot hold what its header promises."""
    page, size = series.keyframe, tiff.filehandle.size
    if series.dataoffset is not None:
        check_length(size, series.dataoffset + series.nbytes)
    elif page.compression in _BEST_RATIO and all(page.databytecounts):
        check_length(size, page.size * page.bitspersample // 8 // _BEST_RATIO[page.compression])
    promised = (tiff.imagej_metadata or {}).get("images", 1) if series.kind != "ome" else 1
    if series.kind == "generic" and isinstance(promised, int) and promised > len(tiff.pages):
        raise BadImageError(f"it is cut short: it holds {len(tiff.pages)} of its {promised} images")


def _palette(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> np.ndarray | None:
    """``(n, 3)`` colours, if the stored numbers are only indices. Under a display table they are measurements."""
    if page.photometric != PHOTOMETRIC.PALETTE or tiff.is_imagej or page.colormap is None:
        return None
    colours = page.colormap.T
    used = colours[: max(np.flatnonzero(colours.any(axis=1)), default=0) + 1].astype(int)
    return None if (np.diff(used, axis=0) >= 0).all() else colours


def _advice(series: tifffile.TiffPageSeries) -> str:
    page = series.keyframe
    if not set(series.axes) & set("IQ"):
        return ""
    counted = page.bitspersample <= 8 and page.compression != COMPRESSION.NONE and page.samplesperpixel == 1
    large = min(page.imagelength, page.imagewidth) >= 3000
    return MOVIE if (counted and large) or "SerialEM" in page.description else UNTAGGED


def _unescaped(text: str) -> str:
    return text.encode("raw_unicode_escape").decode("raw_unicode_escape", "replace")


def _pixel_size(tiff: tifffile.TiffFile, page: tifffile.TiffPage, ome: dict[str, str] | None) -> float | None:
    if ome:
        width, height = (float(ome.get(f"PhysicalSize{axis}", 0)) for axis in "XY")
        return square_pixel_size(width, height, ome.get("PhysicalSizeXUnit", "um"))
    if tiff.is_lsm and (recorded := tiff.lsm_metadata):
        return square_pixel_size(recorded["VoxelSizeX"], recorded["VoxelSizeY"], "m")
    across, down = (page.tags.valueof(tag) for tag in (_X_RESOLUTION, _Y_RESOLUTION))
    if not (isinstance(across, tuple) and isinstance(down, tuple) and across[0] and down[0]):
        return None
    width, height = across[1] / across[0], down[1] / down[0]
    unit = str((tiff.imagej_metadata or {}).get("unit"))  # ImageJ writes Å as \u00C5.
    if size := square_pixel_size(width, height, _unescaped(unit)):
        return size
    centimetres = {2: 2.54, 3: 1.0}.get(page.tags.valueof(_RESOLUTION_UNIT), 0)
    size = square_pixel_size(width * centimetres, height * centimetres, "cm")
    return size if size and size < 1e4 else None  # From 1 µm up it is likelier a printer's or a scanner's.
