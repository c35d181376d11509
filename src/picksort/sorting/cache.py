"""Where features are held: in a store for one job, and between jobs in a cache that goes by the pixels."""

import sqlite3
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from picksort.io.cache_folder import cache_folder

MOST_BYTES = 24 << 30
"""Past this size, the oldest quarter is dropped: room for a million colour images."""

_PAGE_BYTES = 16384
_LAYOUT = b"2"
"""Starts every key. In this layout a value is a CRC-32, then the vector."""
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
    """A SQLite file of float32 vectors. It only saves time, so a job goes on without one that fails."""

    def __init__(self, enabled: bool = True) -> None:
        self.notes: list[str] = []
        """Why nothing more is written to it, once that is so."""
        self._database: sqlite3.Connection | None = None
        if enabled:
            self._file = cache_folder() / "features.sqlite"
            with self._guarded():
                if not self._file.exists():
                    self._file.touch(0o600)
                self._database = sqlite3.connect(self._file, timeout=20)
                self._database.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
                self._database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, value BLOB)")
                _make_room(self._database)

    def get(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors that are held, of at most 30,000 keys."""
        found = {}
        if self._database:
            with self._guarded():
                query = f"SELECT key, value FROM features WHERE key IN ({','.join('?' * len(keys))})"
                for key, value in self._database.execute(query, [_LAYOUT + key for key in keys]):
                    if not isinstance(value, bytes) or value != _sealed(value[4:]):
                        raise sqlite3.DatabaseError("an entry fails its checksum")
                    found[key.removeprefix(_LAYOUT)] = np.frombuffer(value, "<f4", offset=4)
        return found

    def put(self, items: Iterable[tuple[bytes, np.ndarray]]) -> None:
        """Keep vectors, in one transaction."""
        if self._database and not self.notes:
            with self._guarded(), self._database:
                rows = ((_LAYOUT + key, _sealed(values.astype("<f4").tobytes())) for key, values in items)
                self._database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    def close(self) -> None:
        """Release the file."""
        if self._database:
            self._database.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError):
            self.notes = self.notes or [
                f"The feature cache {self._file} cannot be written, so nothing new was kept."
            ]
        except sqlite3.DatabaseError:
            self.notes = [
                f"The feature cache {self._file} is damaged, and was left as it is. Delete it to start a new one."
            ]


def _sealed(vector: bytes) -> bytes:
    return zlib.crc32(vector).to_bytes(4) + vector


def _make_room(database: sqlite3.Connection) -> None:
    pages, free = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count")
    )
    if (pages - free) * _PAGE_BYTES > MOST_BYTES:
        with database:
            database.execute(
                "DELETE FROM features WHERE rowid <= (SELECT (3 * min(rowid) + max(rowid)) / 4 FROM features)"
            )
