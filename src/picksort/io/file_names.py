"""Paths as the user spells them, even where they are not UTF-8, as old instruments write them."""

import os
from contextlib import suppress
from pathlib import Path


def as_text(path: str) -> str:
    """A path in which each part that is not UTF-8 is read as Latin-1, for tables to hold. ``on_disk`` undoes it."""
    if path.isascii():
        return path
    parts = (os.fsencode(part).decode("latin-1") if _is_raw(part) else part for part in Path(path).parts)
    return str(Path(*parts))


def on_disk(path: str | os.PathLike[str]) -> str:
    """The path by which to open a file that ``as_text`` may have renamed."""
    name = os.fspath(path)
    if name.isascii() or os.path.lexists(name):
        return name
    folder, part = os.path.split(name)
    folder = on_disk(folder) if part else folder
    with suppress(UnicodeError):
        if os.path.lexists(raw := Path(folder, os.fsdecode(part.encode("latin-1")))):
            return str(raw)
    return str(Path(folder, part))


def _is_raw(part: str) -> bool:
    """Whether a name has bytes that Python could not decode, which it keeps as lone surrogates."""
    return any("\udc80" <= letter <= "\udcff" for letter in part)


def absolute(path: str | os.PathLike[str]) -> str:
    """A file's path from the root, as it was spelt. A link is followed only where ``..`` climbs out of it."""
    whole = os.path.join(Path.cwd(), path) if not os.path.isabs(path) else os.fspath(path)  # noqa: PTH117, PTH118
    if os.pardir not in whole:
        return os.path.normpath(whole)
    walked = Path()
    for part in Path(whole).parts:
        if part == os.pardir:
            walked = (walked.resolve() if os.path.islink(walked) else walked).parent  # noqa: PTH114 - Never raises.
        else:
            walked /= part
    return str(walked)
