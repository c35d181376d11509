"""The SQLite file of a project: its format, its single owner, and writes that are whole or absent."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from picksort.core.errors import PicksortError

FILE = "project.sqlite"
FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"pkst")

_SCHEMA = f"""
BEGIN;
CREATE TABLE images (id INTEGER PRIMARY KEY, name BLOB NOT NULL, plane TEXT NOT NULL, stamp TEXT NOT NULL,
                     UNIQUE (name, plane));
CREATE TABLE facts (kind TEXT, image INTEGER, key TEXT, value TEXT NOT NULL,
                    PRIMARY KEY (kind, image, key)) WITHOUT ROWID;
CREATE TABLE history (id INTEGER PRIMARY KEY, undone INTEGER NOT NULL, title TEXT NOT NULL, changes TEXT NOT NULL);
CREATE TABLE results (kind TEXT, run TEXT, image INTEGER, data BLOB NOT NULL, PRIMARY KEY (kind, run, image));
CREATE INDEX results_by_image ON results (image);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class NotSavedError(PicksortError):
    """A write failed, and the project is as it was before."""


class Database:
    """One connection, shared by all threads, that keeps other processes out until it is closed.

    It uses a rollback journal, which needs no shared memory and so also works on network file systems.
    """

    def __init__(self, folder: Path) -> None:
        self.lock = threading.RLock()
        """Hold it to make a read, and the write that depends on it, one step."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                folder / FILE, 0.5, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise _unusable(folder, error) from error
        try:
            self._take_over(folder)
        except sqlite3.Error as error:
            self._connection.close()
            raise _unusable(folder, error) from error
        except PicksortError:
            self._connection.close()
            raise

    def _take_over(self, folder: Path) -> None:
        [(version,)], [(application,)] = self.read("PRAGMA user_version"), self.read("PRAGMA application_id")
        is_new = not self.read("SELECT 1 FROM sqlite_master")
        if not is_new and application != _APPLICATION:
            raise PicksortError(f"{folder / FILE} is not a picksort project. Choose another --project.")
        if version > FORMAT_VERSION:
            raise PicksortError(f"The project in {folder} was saved by a newer picksort. Upgrade to open it.")
        self._connection.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; "
            "BEGIN EXCLUSIVE; COMMIT;" + (_SCHEMA if is_new else "")
        )

    def read(self, query: str, *values: Any) -> list[Any]:
        """All the rows of a query."""
        with self.lock:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on disk when the block ends."""
        with self.lock:
            try:
                with self._connection:
                    self._connection.execute("BEGIN")
                    yield self._connection
            except sqlite3.OperationalError as error:
                raise NotSavedError(
                    f"That could not be saved: {error}. Your earlier work is safe. Make room and try again."
                ) from error

    def close(self) -> None:
        """Let go of the file."""
        with self.lock:
            self._connection.close()


def _unusable(folder: Path, error: Exception) -> PicksortError:
    code = getattr(error, "sqlite_errorcode", None)
    if code == sqlite3.SQLITE_BUSY:
        return PicksortError(
            f"The project in {folder} is open in another picksort. Use that one, or stop it."
        )
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
        return PicksortError(
            f"{folder / FILE} is damaged, or is not a picksort project. It was left as it is."
        )
    reason = getattr(error, "strerror", None) or error
    return PicksortError(
        f"A project cannot be kept in {folder}: {reason}. Give a writable folder with --project."
    )
