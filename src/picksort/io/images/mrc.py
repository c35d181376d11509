"""MRC files, with the header faults of real ones, plain or compressed.

mrcfile gives the header's layout and does the writing. Its readers lack modes 16 and 101, cannot take one section
of a compressed stack, and allocate whatever extended header a damaged file claims, so sections are read here.
"""

import bz2
import gzip
import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import mrcfile
import numpy as np
from mrcfile.dtypes import HEADER_DTYPE

from picksort.core.errors import BadImageError
from picksort.core.sizes import recorded_pixel_size
from picksort.io.images.layout import MOVIE, Series, series_of
from picksort.io.limits import check_length, check_pixels

_TYPES = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2", 16: "u1", 101: "u1"}
_RGB, _HALF_BYTES = 16, 101
_PACKINGS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open}
_IMOD_STAMP = 1146047817
_OUR_LABEL = b"picksort"


@dataclass(frozen=True)
class _Mrc:
    path: Path
    header: np.void
    packed: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        return int(self.header["nz"]), int(self.header["ny"]), int(self.header["nx"])

    @property
    def stored(self) -> tuple[int, int, int]:
        """The shape in values of ``kind``."""
        depth, height, width = self.shape
        return (
            depth,
            height,
            {_RGB: 3 * width, _HALF_BYTES: (width + 1) // 2}.get(int(self.header["mode"]), width),
        )

    @property
    def kind(self) -> np.dtype:
        return np.dtype(_TYPES[int(self.header["mode"])]).newbyteorder(self.header.dtype["mode"].byteorder)

    @property
    def start(self) -> int:
        return HEADER_DTYPE.itemsize + int(self.header["nsymbt"])

    @property
    def is_ours(self) -> bool:
        return bool(self.header["label"][0].strip() == _OUR_LABEL)

    @property
    def pixel_size(self) -> float | None:
        size = float(self.header["cella"]["x"]) / int(self.header["mx"]) if self.header["mx"] > 0 else None
        return recorded_pixel_size(size, self.is_ours)

    @cached_property
    def is_unsigned(self) -> bool:
        """Whether this is mode 0 from a program that counts it from 0 to 255. It is signed by the standard."""
        if self.header["mode"] != 0:
            return False
        stamp, flags = np.frombuffer(self.header.tobytes(), self.header.dtype["mode"], 2, 152)
        if stamp == _IMOD_STAMP:
            return not flags & 1
        if self.header["dmin"] >= 0 and self.header["dmax"] > 127:
            return True
        with _open(self.path)[0] as file:
            section = _sections(self, file, self.shape[0] // 2, 1)[0]
        return _wraps_round(section, says_signed=bool(self.header["dmin"] < 0))


def _open(path: Path) -> tuple[IO[bytes], bool]:
    with path.open("rb") as file:
        opener = _PACKINGS.get(file.read(3))
    return (opener(path, "rb"), True) if opener else (path.open("rb"), False)


def _read_header(path: Path) -> _Mrc:
    """The header, in the byte order that gives a known mode and sizes. Real files' stamps are often wrong."""
    file, packed = _open(path)
    with file:
        raw = file.read(HEADER_DTYPE.itemsize)
    for order in "<>" if len(raw) == HEADER_DTYPE.itemsize else "":
        header = np.frombuffer(raw, HEADER_DTYPE.newbyteorder(order))[0]
        if not (all(0 < header[side] < 1 << 24 for side in ("nx", "ny", "nz")) and header["nsymbt"] >= 0):
            continue
        if header["mode"] in (3, 4):
            raise BadImageError("it holds a Fourier transform (complex numbers), not an image")
        if int(header["mode"]) in _TYPES:
            mrc = _Mrc(path, header, packed)
            if not packed:
                check_length(path.stat().st_size, mrc.start + math.prod(mrc.stored) * mrc.kind.itemsize)
            check_pixels(mrc.shape[1:])
            return mrc
    raise BadImageError(f"it is not an MRC file of mode {', '.join(map(str, _TYPES))}")


def _sections(mrc: _Mrc, file: IO[bytes], first: int, count: int) -> np.ndarray:
    """Some sections as stored. A compressed file gets memory only as its bytes turn up."""
    shape = (count, *mrc.stored[1:])
    size = math.prod(shape) * mrc.kind.itemsize
    file.seek(mrc.start + first * size // count)
    if not mrc.packed:
        return np.fromfile(file, mrc.kind, math.prod(shape)).reshape(shape)
    content = bytearray()
    while len(content) < size and (piece := file.read(min(size - len(content), 1 << 24))):
        content += piece
    check_length(len(content), size)
    return np.frombuffer(content, mrc.kind).reshape(shape)


def _unpacked(mrc: _Mrc, stored: np.ndarray) -> np.ndarray:
    if mrc.header["mode"] == _HALF_BYTES:
        return np.stack([stored & 15, stored >> 4], -1).reshape(*stored.shape[:-1], -1)[..., : mrc.shape[2]]
    return stored.view(np.uint8) if mrc.is_unsigned else stored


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


def _advice(mrc: _Mrc) -> str:
    depth, height, width = mrc.shape
    suffixes = [suffix.lower() for suffix in mrc.path.suffixes[-2:]]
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
    mrc = _read_header(path)
    advice = _advice(mrc)
    is_stack = ".mrcs" in [suffix.lower() for suffix in path.suffixes[-2:]] and advice != MOVIE
    shape = (*mrc.shape, 3 if mrc.header["mode"] == _RGB else 1)
    with _open(path)[0] as file:

        def frame(index: tuple[int, ...]) -> np.ndarray:
            return _unpacked(mrc, _sections(mrc, file, index[0], 1))

        yield [
            series_of("PYXS" if is_stack else "ZYXS", shape, frame, 1, mrc.pixel_size, advice, mrc.is_ours)
        ]


def open_mrc(path: Path) -> tuple[np.ndarray, float | None]:
    """A whole MRC file as ``(sections, height, width)``, and its pixel size in Å, if known.

    The array is mapped read-only, unless the file is compressed or its bytes need unpacking.
    """
    try:
        mrc = _read_header(path)
        if mrc.header["mode"] == _RGB:
            raise BadImageError("it holds colour pictures")
        if not mrc.packed and mrc.header["mode"] != _HALF_BYTES:
            mapped = np.memmap(path, mrc.kind, "r", mrc.start, mrc.shape)
            return _unpacked(mrc, mapped), mrc.pixel_size
        check_pixels(mrc.shape)
        with _open(path)[0] as file:
            return _unpacked(mrc, _sections(mrc, file, 0, mrc.shape[0])), mrc.pixel_size
    except (OSError, EOFError, zlib.error) as error:
        raise BadImageError(f"it cannot be read ({error})") from error


def mrc_header(path: Path) -> np.void:
    """The header's fields, under mrcfile's names."""
    return _read_header(path).header


def write_mrc(pixels: np.ndarray, path: Path, pixel_size: float | None = None) -> None:
    """Write an image, a volume or (as ``.mrcs``) a stack in float32. An unknown pixel size is written as 0."""
    with mrcfile.new(path, np.ascontiguousarray(pixels, dtype=np.float32), overwrite=True) as mrc:
        if path.suffix.lower() == ".mrcs" and pixels.ndim == 3:
            mrc.set_image_stack()
        mrc.voxel_size = pixel_size or 0.0
        mrc.header.label[0] = _OUR_LABEL  # In place of a time stamp, so that a rerun gives the same bytes.
