"""The limits on input. Each is checked from a header or a quick count, before any memory is taken."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from picksort.core.errors import BadImageError, PicksortError

MAX_PIXELS = 1 << 30
"""Values in one image, all channels counted: eleven super-resolution K3 micrographs."""
MAX_FRAMES = 1_000_000
"""Series, times and planes in one file."""
MAX_ROWS = 20_000_000
"""Rows in one table: a thousand picks in each of 20,000 micrographs."""
MAX_TABLE_BYTES = 4 << 30
MAX_UNPACKED_BYTES = 512 << 20
"""What a workbook or a set of ROIs may unpack to, and the size of an XML or JSON file."""


def check_pixels(shape: Sequence[int]) -> None:
    """Refuse an image with too many values."""
    if math.prod(shape) > MAX_PIXELS:
        raise BadImageError(f"its {' x '.join(map(str, shape))} pixels are past the limit of {MAX_PIXELS:,}")


def check_length(found: int, needed: int) -> None:
    """Refuse an image whose header promises more bytes than the file holds."""
    if found < needed:
        raise BadImageError(f"it is cut short: {found:,} bytes of {needed:,}")


def check_rows(count: int, path: Path) -> None:
    """Refuse a table with too many rows."""
    if count > MAX_ROWS:
        raise PicksortError(f"{path} is past the limit of {MAX_ROWS:,} rows. Split it.")


def check_file(path: Path, most_bytes: int = MAX_TABLE_BYTES) -> int:
    """The size of a file, which must exist and be within a limit."""
    if not path.is_file():
        raise PicksortError(f"There is no file {path}.")
    if (size := path.stat().st_size) > most_bytes:
        raise PicksortError(f"{path} is past the limit of {most_bytes >> 20:,} MiB. Split it.")
    return size


def check_text_file(path: Path) -> None:
    """Refuse a text file that is absent, too large or too long."""
    if check_file(path) > MAX_ROWS:
        lines = 0
        with path.open("rb") as file:
            for chunk in iter(partial(file.read, 1 << 18), b""):
                lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
                check_rows(lines - 1000, path)  # Headers are not rows.


@contextmanager
def open_archive(path: Path, what: str) -> Iterator[zipfile.ZipFile]:
    """A ZIP file within the limit. Whatever a parser raises on its contents says that it is not ``what``."""
    check_file(path, MAX_UNPACKED_BYTES)
    with parsing(path, what), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise PicksortError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB.")
        yield archive


@contextmanager
def parsing(path: Path, what: str) -> Iterator[None]:
    """Turn whatever another library's parser raises on a damaged file into a ``PicksortError``."""
    try:
        yield
    except (PicksortError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise PicksortError(f"{path} is not {what}, or it is damaged ({str(error)[:100]}).") from error


@contextmanager
def reading_image() -> Iterator[None]:
    """Turn whatever a reader raises on a damaged image into a ``BadImageError``."""
    try:
        yield
    except (BadImageError, MemoryError):
        raise
    except Exception as error:
        raise BadImageError(f"it cannot be read ({str(error)[:200] or type(error).__name__})") from error
