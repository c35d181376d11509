"""What was computed for each image, such as its picks. A run is the model or the settings that gave it."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from picksort.workbench.store.database import Database
from picksort.workbench.store.runs import IMPORTED

Kind = Literal["picks", "mask", "flags", "ctf", "problem", "chances"]


class Results:
    """Bytes by kind, run and image number."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.revisions: Counter[str] = Counter()
        """How often each kind has changed since opening."""
        self.image_revisions: Counter[int] = Counter()

    def put(self, kind: Kind, run: str, data: Mapping[int, bytes]) -> None:
        """Save some images' results."""
        with self._database.writing() as connection:
            rows = [(kind, run, image, own, zlib.crc32(own)) for image, own in data.items()]
            connection.executemany("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", rows)
            self.revisions[kind] += 1
            self.image_revisions.update(data.keys())

    def get(self, kind: Kind, run: str, image: int) -> bytes | None:
        """One image's result."""
        query = "SELECT data FROM results WHERE kind = ? AND run = ? AND image = ?"
        return next((data for (data,) in self._database.read(query, kind, run, image)), None)

    def of_run(self, kind: Kind, run: str) -> dict[int, bytes]:
        """Every image's result."""
        return dict(
            self._database.read("SELECT image, data FROM results WHERE kind = ? AND run = ?", kind, run)
        )

    def images(self, kind: Kind, run: str) -> set[int]:
        """The images that have a result."""
        query = "SELECT image FROM results WHERE kind = ? AND run = ?"
        return {image for (image,) in self._database.read(query, kind, run)}

    def computed(self) -> set[int]:
        """The images that have any result."""
        return {image for (image,) in self._database.read("SELECT DISTINCT image FROM results")}

    def runs(self) -> set[str]:
        """The runs that have any result."""
        return {run for _, run in self._database.read("SELECT DISTINCT kind, run FROM results")}

    def drop(self, runs: Iterable[str]) -> None:
        """Drop all results of some runs."""
        with self._database.writing() as connection:
            connection.executemany("DELETE FROM results WHERE run = ?", [(run,) for run in runs])

    def keep_only(self, kind: Kind, runs: tuple[str, str]) -> None:
        """Drop the results of other runs."""
        with self._database.writing() as connection:
            query = "DELETE FROM results WHERE kind = ? AND run NOT IN (?, ?) AND run NOT LIKE ?"
            connection.execute(query, (kind, *runs, f"{IMPORTED}%"))

    def forget(self, images: Iterable[int]) -> None:
        """Drop what was computed from images that have changed since."""
        if rows := [(image, f"{IMPORTED}%") for image in images]:
            with self._database.writing() as connection:
                connection.executemany("DELETE FROM results WHERE image = ? AND run NOT LIKE ?", rows)
                self.revisions.update(("picks", "ctf", "problem"))
                self.image_revisions.update(image for image, _ in rows)
