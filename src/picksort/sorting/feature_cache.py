"""Features kept between commands, by the content of the image that they describe."""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from picksort.io.cache_folder import cache_folder

MOST_BYTES = 24 << 30
"""Past this size, the oldest quarter is dropped: room for a million colour images."""

_PAGE_BYTES = 16384


def content_digest(pixels: np.ndarray) -> bytes:
    """Sixteen bytes that depend on an image's shape, type and values, and on nothing else."""
    digest = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()[:16]


class FeatureCache:
    """A SQLite file of float32 vectors. It only saves time, so one that is damaged or unwritable is passed over."""

    def __init__(self, enabled: bool = True) -> None:
        self._database = sqlite3.connect(":memory:")  # Without a table, so that it keeps nothing.
        if not enabled:
            return
        folder = cache_folder()
        with suppress(sqlite3.Error, OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database.close()
            self._database = sqlite3.connect(folder / "features.sqlite", timeout=20)
            self._database.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
            self._database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, value BLOB)")
            self._make_room()

    def _make_room(self) -> None:
        pages, free = (
            self._database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count")
        )
        if (pages - free) * _PAGE_BYTES > MOST_BYTES:
            with self._database:
                self._database.execute(
                    "DELETE FROM features WHERE rowid <= (SELECT (3 * min(rowid) + max(rowid)) / 4 FROM features)"
                )

    def get(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors that are held, of at most 30,000 keys."""
        with suppress(sqlite3.Error):
            query = f"SELECT key, value FROM features WHERE key IN ({','.join('?' * len(keys))})"
            return {key: np.frombuffer(value, "<f4") for key, value in self._database.execute(query, keys)}
        return {}

    def put(self, items: Iterable[tuple[bytes, np.ndarray]]) -> None:
        """Keep vectors, in one transaction."""
        with suppress(sqlite3.Error), self._database:
            rows = ((key, values.astype("<f4").tobytes()) for key, values in items)
            self._database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    def close(self) -> None:
        """Release the file."""
        self._database.close()
