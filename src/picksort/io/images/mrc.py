"""MRC files, with the header faults of real ones, plain or compressed.

mrcfile writes files and maps their pixels, once the header has been checked here against the limits. Only what it
cannot do is done by hand: sections of a compressed file, which it would unpack whole, and modes made of bytes.
"""

import bz2
import gzip
import io
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np
from mrcfile.dtypes import HEADER_DTYPE

from picksort.core.errors import BadImageError
from picksort.core.sizes import recorded_pixel_size
from picksort.io.images.layout import MOVIE, Series, series_of
from picksort.io.limits import check_length, check_pixels, reading_image

_TYPES = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2", 16: "u1", 101: "u1"}
_RGB, _HALF_BYTES = 16, 101
_PACKINGS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open}
_IMOD_STAMP = 1146047817
_OUR_LABEL = b"picksort"
_HEADERS = [HEADER_DTYPE.newbyteorder(order) for order in "<>"]
_FILTERING = threading.Lock()  # All threads share the filters on warnings.


class _Mrc:
    """An open MRC file whose header is within the limits."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        unpack = _PACKINGS.get(file.peek(3)[:3])
        self.path, self.is_packed = path, unpack is not None
        self.file = unpack(file) if unpack else file
        self.header = header = _parse_header(self.file.read(HEADER_DTYPE.itemsize))
        self.mode = int(header["mode"])
        self.kind = np.dtype(_TYPES[self.mode]).newbyteorder(header.dtype["mode"].byteorder)
        self.shape = depth, height, width = int(header["nz"]), int(header["ny"]), int(header["nx"])
        self.stored = (depth, height, {_RGB: 3 * width, _HALF_BYTES: (width + 1) // 2}.get(self.mode, width))
        """The shape in values of ``kind``."""
        self.start = HEADER_DTYPE.itemsize + int(header["nsymbt"])
        self.is_ours = bool(header["label"][0].strip() == _OUR_LABEL)
        size = float(header["cella"]["x"]) / int(header["mx"]) if header["mx"] > 0 else None
        self.pixel_size = recorded_pixel_size(size, self.is_ours)
        if not self.is_packed:
            check_length(path.stat().st_size, self.start + math.prod(self.stored) * self.kind.itemsize)
        check_pixels((height, width))

    def sections(self, first: int, count: int) -> np.ndarray:
        """``(count, height, width)`` values, with three in a row for each pixel of a colour picture."""
        stored = self._stored_sections(first, count)
        if self.mode == _HALF_BYTES:
            halves = np.stack([stored & 15, stored >> 4], axis=-1)
            return halves.reshape(count, self.shape[1], -1)[..., : self.shape[2]]
        return stored.view(np.uint8) if self.mode == 0 and self._is_unsigned else stored

    def _stored_sections(self, first: int, count: int) -> np.ndarray:
        if self.is_packed:
            return self._decompressed(first, count)
        return self._mapped()[first : first + count]

    def _mapped(self) -> np.ndarray:
        # mrcfile lacks modes 16 and 101, and in mode 0 cannot tell the header's byte order if its stamp is wrong.
        if self.kind.itemsize == 1:
            return np.memmap(self.path, self.kind, "r", self.start, self.stored)
        with _FILTERING, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="mrcfile")  # About wrong tags, stamps and lengths.
            with mrcfile.mmap(self.path, permissive=True) as mrc:
                if mrc.data is None:
                    raise BadImageError("it cannot be mapped into memory")
                return mrc.data.reshape(self.shape)

    def _decompressed(self, first: int, count: int) -> np.ndarray:
        """Memory is taken only as the bytes turn up."""
        section = math.prod(self.stored[1:]) * self.kind.itemsize
        self.file.seek(self.start + first * section)
        content, size = bytearray(), count * section
        while len(content) < size and (piece := self.file.read(min(size - len(content), 1 << 24))):
            content += piece
        check_length(len(content), size)
        return np.frombuffer(content, self.kind).reshape(count, *self.stored[1:])

    @cached_property
    def _is_unsigned(self) -> bool:
        """Whether mode 0 is from a program that counts it from 0 to 255. It is signed by the standard."""
        header = self.header
        stamp, flags = np.frombuffer(header.tobytes(), header.dtype["mode"], 2, 152)
        if stamp == _IMOD_STAMP:
            return not flags & 1
        if header["dmin"] >= 0 and header["dmax"] > 127:
            return True
        middle = self._stored_sections(self.shape[0] // 2, 1)[0]
        return _wraps_round(middle, says_signed=bool(header["dmin"] < 0))


def _parse_header(raw: bytes) -> np.void:
    """The header, in the byte order that gives a known mode and sizes. Real files' stamps are often wrong."""
    if len(raw) == HEADER_DTYPE.itemsize:
        for layout in _HEADERS:
            header = np.frombuffer(raw, layout)[0]
            has_sizes = (
                all(0 < header[side] < 1 << 24 for side in ("nx", "ny", "nz")) and header["nsymbt"] >= 0
            )
            if has_sizes and header["mode"] in (3, 4):
                raise BadImageError("it holds a Fourier transform (complex numbers), not an image")
            if has_sizes and int(header["mode"]) in _TYPES:
                return header
    raise BadImageError(f"it is not an MRC file of mode {', '.join(map(str, _TYPES))}")


def _wraps_round(section: np.ndarray, says_signed: bool) -> bool:
    """Whether signed bytes are smoother as unsigned ones.

    So is a signed mask, or a clipped image. To overrule a header that says signed, the histogram must also run
    level through 127 and 128, with neither a gap nor a pile at that seam.
    """
    rows = section[:: max(1, len(section) // 256)]
    signed, unsigned = (np.abs(np.diff(a.astype(np.int16))).sum() for a in (rows, rows.view(np.uint8)))
    seam = np.bincount(rows.view(np.uint8).ravel(), minlength=256)[126:130]
    is_level = seam.min() > 0 and seam.max() <= 2 * seam.min() + 10
    return bool(unsigned < signed and (is_level or not says_signed))


def _advice(mrc: _Mrc, suffixes: list[str]) -> str:
    depth, height, width = mrc.shape
    if {".st", ".ali"} & set(suffixes):
        return "It looks like a tilt series, and picksort does no tomography"
    least_side = 2048 if ".mrcs" in suffixes or depth > 80 else 1000  # Of a movie's frames.
    if min(height, width) >= least_side and depth < 200 and ".rec" not in suffixes:
        return MOVIE
    if height == width != depth and mrc.header["ispg"] == 0 and ".rec" not in suffixes:
        return 'If they are separate particles, name the file .mrcs or give `axes="PYX"`'
    return "It looks like a tomogram or a map, and picksort finds objects in 2D only"


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """The file's one series. The sections of a ``.mrcs`` file are separate images, unless they are a movie's."""
    with path.open("rb") as file:
        mrc = _Mrc(path, file)
        suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
        advice = _advice(mrc, suffixes)
        axes = "PYXS" if ".mrcs" in suffixes and advice != MOVIE else "ZYXS"
        shape = (*mrc.shape, 3 if mrc.mode == _RGB else 1)
        yield [
            series_of(axes, shape, lambda at: mrc.sections(at[0], 1), 1, mrc.pixel_size, advice, mrc.is_ours)
        ]


def open_mrc(path: Path) -> tuple[np.ndarray, float | None]:
    """A whole MRC file as ``(sections, height, width)``, and its pixel size in Å, if known.

    The array is mapped read-only, unless the file is compressed or its bytes need unpacking.
    """
    with reading_image(), path.open("rb") as file:
        mrc = _Mrc(path, file)
        if mrc.mode == _RGB:
            raise BadImageError("it holds colour pictures")
        if mrc.is_packed or mrc.mode == _HALF_BYTES:
            check_pixels(mrc.shape)
        return mrc.sections(0, mrc.shape[0]), mrc.pixel_size


def mrc_header(path: Path) -> np.void:
    """The header's fields, under mrcfile's names."""
    with path.open("rb") as file:
        return _Mrc(path, file).header


def write_mrc(pixels: np.ndarray, path: Path, pixel_size: float | None = None) -> None:
    """Write an image, a volume or (as ``.mrcs``) a stack in float32. An unknown pixel size is written as 0."""
    with mrcfile.new(path, np.ascontiguousarray(pixels, dtype=np.float32), overwrite=True) as mrc:
        if path.suffix.lower() == ".mrcs" and pixels.ndim == 3:
            mrc.set_image_stack()
        mrc.voxel_size = pixel_size or 0.0
        mrc.header.label[0] = _OUR_LABEL  # In place of a time stamp, so that a rerun gives the same bytes.
