"""Whether a table is about the images of a job."""

from collections.abc import Iterable
from pathlib import PurePath

from picksort.core.names import some_of


def coverage_notes(what: str, named: Iterable[str], images: Iterable[str]) -> list[str]:
    """Notes on the ``images`` that a table of ``what`` has no row for, and on the others that it has ``named``."""
    named, images = dict.fromkeys(named), dict.fromkeys(images)
    lacking = [PurePath(image).name for image in images if image not in named]
    others = [PurePath(name).name for name in named if name not in images]
    notes = []
    if lacking:
        notes.append(
            f"There are no {what} for {len(lacking):,} of {len(images):,} images: {some_of(lacking)}."
        )
    if images and others:
        notes.append(
            f"The {what} also name {len(others):,} image(s) not among those given: {some_of(others)}."
        )
    return notes
