"""Telling whether an image's files still hold what its results were computed from.

A stamp costs no reading. It has the size, two times and the inode of each file, and then the way in which the files
are read. Only when a stamp differs, as after a copy, are the files read and compared with their digest.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from picksort.io.content import digest, stamp
from picksort.workbench.memo import digest as short_digest
from picksort.workbench.store.catalogue import Record


def stamps_of(paths: Iterable[str]) -> dict[str, str]:
    """The stamp of each path that exists."""
    return {path: ":".join(map(str, own)) for path in paths if (own := stamp(path))}


def sizes(stamp: str) -> str:
    """The part of a stamp that no copy changes."""
    return _shortened(stamp, 1)


def sizes_and_times(stamp: str) -> str:
    """The part of a stamp that no move changes. It is all that format 1 stored."""
    return _shortened(stamp, 2)


def content(files: Iterable[str], stamps: Mapping[str, str]) -> str | None:
    """The digest of some files. None if one of them cannot be read, or no longer has its stamp."""
    expected = {file: stamps.get(file) for file in files}
    try:
        found = short_digest(*map(digest, expected))
    except OSError:
        return None
    return found if stamps_of(expected) == expected else None


def is_of_format_1(record: Record) -> bool:
    """Whether nothing but size and time is known of an image's earlier content."""
    return record.stamp.partition(" ")[0].count(":") == 1


def has_changed(record: Record, now: str, is_copy: bool) -> bool:
    """Whether an image with the stamp ``now`` must count as changed, without reading it.

    Format 1 has no digests. There a new time counts as a change, unless the whole folder ``is_copy``.
    """
    if record.stamp == now:
        return False
    if sizes(record.stamp) != sizes(now):
        return True
    if is_of_format_1(record):
        return not is_copy and record.stamp != sizes_and_times(now)
    return not record.digest


def renewed(record: Record, stamp: str, digest: str = "") -> Record:
    """The record of an image whose content has changed."""
    return replace(record, stamp=stamp, digest=digest, edition=record.edition + 1)


def _shortened(stamp: str, fields: int) -> str:
    return " ".join(":".join(word.split(":")[:fields]) for word in stamp.split(" "))
