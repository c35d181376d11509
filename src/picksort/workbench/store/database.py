"""The SQLite file of a project: its format, its single owner, and writes that are whole or absent."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from picksort.core.errors import PicksortError

FILE = "project.sqlite"
_APPLICATION = int.from_bytes(b"pkst")

_UPGRADES = (
    f"""
    CREATE TABLE images (id INTEGER PRIMARY KEY, name BLOB NOT NULL, plane TEXT NOT NULL, stamp TEXT NOT NULL,
                         UNIQUE (name, plane));
    CREATE TABLE facts (kind TEXT, image INTEGER, key TEXT, value TEXT NOT NULL,
                        PRIMARY KEY (kind, image, key)) WITHOUT ROWID;
    CREATE TABLE history (id INTEGER PRIMARY KEY, undone INTEGER NOT NULL, title TEXT NOT NULL,
                          changes TEXT NOT NULL);
    CREATE TABLE results (kind TEXT, run TEXT, image INTEGER, data BLOB NOT NULL, PRIMARY KEY (kind, run, image));
    CREATE INDEX results_by_image ON results (image);
    PRAGMA application_id = {_APPLICATION};
    """,
    """
    ALTER TABLE images ADD COLUMN digest TEXT NOT NULL DEFAULT '';
    ALTER TABLE images ADD COLUMN edition INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE results ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
    UPDATE results SET checksum = crc32(data);
    -- Format 1 read each file of a plane as an image, and the user's work is on those.
    INSERT INTO facts SELECT 'setting', 0, 'planes_apart', 'true' WHERE EXISTS (SELECT 1 FROM facts);
    """,
)
"""The script that leads from each version of the format to the next. Version 0 is an empty file."""
FORMAT_VERSION = len(_UPGRADES)


class NotSavedError(PicksortError):
    """A write failed, and the project is as it was before."""


class Database:
    """One connection, shared by all threads, that keeps other processes out until it is closed.

    It uses a rollback journal, which needs no shared memory and so also works on network file systems.
    """

    def __init__(self, folder: Path) -> None:
        self.lock = threading.RLock()
        """Hold it to make a read, and the write that depends on it, one step."""
        self.failure = ""
        """Why the last write failed, until one succeeds."""
        file = folder / FILE
        is_new = not os.path.lexists(file)
        self.is_read_only = not (is_new or (os.access(file, os.W_OK) and os.access(folder, os.W_OK)))
        """If so, this is a copy in memory, so that the project can still be looked at."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not is_new and not file.stat().st_size:
                raise damaged(file, "is empty")
            self._connection = _copy_in_memory(file) if self.is_read_only else _connect(file)
        except (OSError, sqlite3.Error) as error:
            raise _unusable(folder, error) from error
        try:
            self._take_over(file)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self._connection.close()
            if is_new and not file.stat().st_size:
                file.unlink()
            raise _unusable(folder, error) from error
        except PicksortError:
            self._connection.close()
            raise

    def _take_over(self, file: Path) -> None:
        self._connection.create_function("crc32", 1, zlib.crc32, deterministic=True)
        self._connection.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
        )
        [(version,)], [(application,)] = self.read("PRAGMA user_version"), self.read("PRAGMA application_id")
        if size := file.stat().st_size:
            [(page_size,)] = self.read("PRAGMA page_size")
            if size % page_size:
                raise damaged(file)
            if application != _APPLICATION:
                raise PicksortError(f"{file} is not a picksort project. Choose another `project`.")
            if version > FORMAT_VERSION:
                raise PicksortError(
                    f"The project in {file.parent} was saved by a newer picksort. Upgrade to open it."
                )
            if not self._is_sound(version):
                raise damaged(file)
        upgrades = "".join(_UPGRADES[version:])
        mark = f"PRAGMA user_version = {FORMAT_VERSION};" if upgrades else ""
        self._connection.executescript(f"BEGIN EXCLUSIVE; {upgrades} {mark} COMMIT;")

    def _is_sound(self, version: int) -> bool:
        """SQLite checks its own structure. It cannot see damage inside a long value, so those are checked too."""
        if self.read("PRAGMA quick_check(1)") != [("ok",)]:
            return False
        queries = [
            "SELECT 1 FROM facts WHERE NOT json_valid(value)",
            "SELECT 1 FROM history WHERE NOT json_valid(changes)",
        ]
        if version > 1:
            queries.append("SELECT 1 FROM results WHERE checksum != crc32(data)")
        return not any(self.read(query) for query in queries)

    def read(self, query: str, *values: Any) -> list[Any]:
        """All the rows of a query."""
        with self.lock:
            return self._connection.execute(query, values).fetchall()

    def require_writable(self) -> None:
        """Refuse new work in a read-only project."""
        if self.is_read_only:
            raise NotSavedError(
                "This project is read-only, so that was not saved. To go on, open a copy that you may write to."
            )

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on disk when the block ends."""
        with self.lock:
            try:
                with self._connection:
                    self._connection.execute("BEGIN")
                    yield self._connection
            except sqlite3.OperationalError as error:
                self.failure = (
                    f"That could not be saved: {error}. Your earlier work is safe. Make room and try again."
                )
                raise NotSavedError(self.failure) from error

    def close(self) -> None:
        """Let go of the file."""
        with self.lock:
            self._connection.close()


def damaged(file: Path, how: str = "is damaged") -> PicksortError:
    """The error for a project that cannot be opened."""
    return PicksortError(
        f"{file} {how}, and the project was left as it is. Restore it from a backup, or choose another `project`."
    )


def _connect(file: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=0.5, isolation_level=None, check_same_thread=False)


def _copy_in_memory(file: Path) -> sqlite3.Connection:
    copy = _connect(":memory:")
    with closing(_connect(file)) as source:
        # A backup would wait for ever for another process's lock. A read gives up.
        source.executescript("BEGIN; SELECT 1 FROM sqlite_master;")
        source.backup(copy)
    return copy


def _unusable(folder: Path, error: Exception) -> PicksortError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return PicksortError(
            f"The project in {folder} is open in another picksort. Use that one, or stop it."
        )
    is_garbled = isinstance(error, UnicodeDecodeError)
    if is_garbled or code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
        return damaged(folder / FILE)
    reason = getattr(error, "strerror", None) or error
    return PicksortError(
        f"A project cannot be kept in {folder}: {reason}. Give a writable folder as `project`."
    )
