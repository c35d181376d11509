"""A job's feature table, which moves to a temporary file when large so that memory holds only a batch of it."""

import tempfile
import threading
import weakref
from collections.abc import Sequence

import numpy as np

_IN_MEMORY_BYTES = 192 << 20


class FeatureStore:
    """Rows of float32 features, written in any order and read by index, from any thread."""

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
