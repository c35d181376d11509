"""The folder of particle stacks that picksort writes, in which a name never comes to mean other images.

A stack's name ends in a digest of its images. A hidden file lists the STAR files written for the folder's stacks,
so that a later extraction removes only the stacks that none of those names.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from picksort.core.errors import PicksortError
from picksort.io.inputs import PathLike
from picksort.io.particles import read_particles

STACKS = "stacks"
"""The folder, beside a STAR file, of the stacks that are written with it."""

_READERS, _DIGITS = ".picksort-readers", 12
_OURS = f"*_{'[0-9a-f]' * _DIGITS}.mrcs"


def stack_name(stem: str, images: np.ndarray, pixel_size: float) -> str:
    """The name, from beside its STAR file, of a stack of these ``(n, box, box)`` images."""
    content = hashlib.sha256(repr((images.shape, float(pixel_size))).encode())
    content.update(np.ascontiguousarray(images).data)
    return f"{STACKS}/{stem}_{content.hexdigest()[:_DIGITS]}.mrcs"


def note_reader(star: Path, stacks: Iterable[PathLike]) -> None:
    """Record that a STAR file names these stacks, beside those of them that picksort wrote."""
    for folder in {stack.parent.resolve() for stack in map(Path, stacks) if stack.match(_OURS)}:
        with suppress(OSError, ValueError):  # Stacks in a read-only folder cannot be removed either.
            if (name := os.path.relpath(star.resolve(), folder)) not in _readers(folder):
                with (folder / _READERS).open("a", encoding="ascii") as record:
                    record.write(json.dumps(name) + "\n")


def _readers(folder: Path) -> list[str]:
    record = folder / _READERS
    return list(map(json.loads, record.read_text("ascii").splitlines())) if record.is_file() else []


def remove_unread_stacks(folder: Path, needed: Iterable[PathLike] = ()) -> int:
    """Remove our stacks that are not ``needed`` and that no recorded STAR file names, and say how many.

    In any doubt, none is removed.
    """
    folder = folder.resolve()
    unread = {stack.name for stack in folder.glob(_OURS)} - {Path(stack).name for stack in needed}
    try:
        for star in (folder / name for name in _readers(folder)):
            if unread and star.is_file():
                unread -= {Path(name).name for name in read_particles(star).members["stack"].unique()}
    except (PicksortError, OSError, ValueError):
        return 0
    for name in unread:
        (folder / name).unlink()
    return len(unread)
