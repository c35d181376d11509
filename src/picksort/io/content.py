"""Telling whether a file still holds what it held."""

import hashlib
import os
from pathlib import Path

from picksort.io.file_names import on_disk

Stamp = tuple[int, int, int, int]


def stamp(path: str | os.PathLike[str]) -> Stamp | None:
    """A value that costs no reading, and changes whenever the content does. None if there is no file.

    It holds the inode and its time of change, which ``cp -p``, ``rsync`` and ``touch`` cannot set back. It also
    changes when a file is copied or moved, so stored work goes by ``digest``.
    """
    try:
        status = os.stat(on_disk(path))  # noqa: PTH116 - It is called for every image, and Path is slow.
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def digest(path: str | os.PathLike[str]) -> str:
    """The SHA-256 of a file's content."""
    with Path(on_disk(path)).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
