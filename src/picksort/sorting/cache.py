"""Where features are held: in a store for one job, and between jobs in a cache that goes by the pixels."""

import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from picksort.io.cache_folder import cache_folder

MOST_BYTES = 24 << 30
"""Past this size, the oldest quarter is dropped: room for a million colour images."""

_PAGE_BYTES = 16384
_IN_MEMORY_BYTES = 192 << 20


class FeatureStore:
    """Rows of float32 features, for any thread. Many move to a temporary file, so that memory holds few."""

    def __init__(self, columns: Sequence[str], count: int) -> None:
        self.columns = list(columns)
        self._offsets = {name: 4 * place for place, name in enumerate(self.columns)}
        self._row_bytes = 4 * len(self.columns)
        self._file = tempfile.SpooledTemporaryFile()  # noqa: SIM115 - closed when the store is dropped.
        weakref.finalize(self, self._file.close)
        if count * self._row_bytes > _IN_MEMORY_BYTES:
            self._file.rollover()
        self._lock = threading.Lock()

    def write(self, index: int, first: str, values: np.ndarray) -> None:
        """Set part of a row, from the column named ``first`` on."""
        with self._lock:
            self._file.seek(index * self._row_bytes + self._offsets[first])
            self._file.write(np.ascontiguousarray(values, np.float32).data)

    def read(self, indices: np.ndarray) -> np.ndarray:
        """The rows ``(len(indices), columns)``."""
        rows = np.empty((len(indices), len(self.columns)), np.float32)
        with self._lock:
            for index, row in zip(indices.tolist(), rows, strict=True):
                self._file.seek(index * self._row_bytes)
                self._file.readinto(row.data)
        return rows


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
