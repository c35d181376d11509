"""The record of which files in a folder picksort wrote, so that it never replaces anyone else's."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from picksort.io.content import digest
from picksort.io.partial import partial_file

LEDGER = ".picksort-written"
"""A hidden file in each output folder, with a line ``[name, digest]`` for each file written there."""


class Ledger:
    """One folder's record, as it stood when this was made."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / LEDGER
        self._entries = self._read()

    def _read(self) -> set[tuple[str, str]]:
        lines = self._file.read_text("ascii", "replace").splitlines() if self._file.is_file() else []
        entries = set()
        for line in lines:
            with suppress(ValueError, TypeError):  # A damaged line only makes its file count as the user's.
                name, content = json.loads(line)
                entries.add((str(name), str(content)))
        return entries

    def holds(self, path: Path) -> bool:
        """Whether picksort wrote this file, and it is unchanged since."""
        return (path.name, digest(path)) in self._entries

    def altered(self, only: str | None = None) -> list[Path]:
        """The files that picksort wrote, or the ``only`` one so named, that are now different or missing."""
        folder = self._file.parent
        is_being_written = any(folder.glob(".partial-*"))
        paths = sorted({folder / name for name, _ in self._entries if only in (None, name)})
        return [path for path in paths if not (self.holds(path) if path.is_file() else is_being_written)]

    def add(self, digests: Mapping[str, str]) -> None:
        """Record files that are about to be written. Their earlier contents stay known, in case of a kill."""
        with self._file.open("a", encoding="ascii") as file:
            file.writelines(f"{json.dumps(entry)}\n" for entry in digests.items())

    def prune(self, digests: Mapping[str, str]) -> None:
        """Forget the files that are gone, and all but the given contents of those just written."""
        entries = [
            (name, content)
            for name, content in sorted(self._read())
            if digests.get(name, content) == content and (self._file.parent / name).exists()
        ]
        if not entries:
            self._file.unlink(missing_ok=True)
            return
        shorter = partial_file(self._file)
        shorter.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries), "ascii")
        shorter.replace(self._file)
