"""The numbers that a project gives its images. A number is never reused, so facts stay with their image."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass

from picksort.io.file_names import as_text
from picksort.workbench.store.database import Database

Plane = tuple[int | None, int | None, int | None]
"""``series``, ``t`` and ``z``."""


@dataclass(frozen=True, slots=True)
class Record:
    """An image as the project last saw it."""

    id: int
    name: str
    """Its file's path from the folder of images, with forward slashes, so that the folder may move."""
    plane: Plane
    stamp: str
    """Of its files and the way in which they are read, when its content was last known."""
    digest: str = ""
    """Of its files. Empty until a result depends on them."""
    edition: int = 0
    """How often its content has changed."""


def read_records(database: Database) -> list[Record]:
    """Every image that the project has ever seen."""
    rows = database.read("SELECT id, name, plane, stamp, digest, edition FROM images")
    planes = {text: tuple(json.loads(text)) for text in {row[2] for row in rows}}
    return [
        Record(number, as_text(os.fsdecode(name)), planes[plane], *rest)
        for number, name, plane, *rest in rows
    ]


def write_records(database: Database, records: Iterable[Record]) -> None:
    """Add images, or save their new names and stamps."""
    rows = [
        (each.id, os.fsencode(each.name), json.dumps(each.plane), each.stamp, each.digest, each.edition)
        for each in records
    ]
    if rows:
        with database.writing() as connection:
            connection.executemany("REPLACE INTO images VALUES (?, ?, ?, ?, ?, ?)", rows)
