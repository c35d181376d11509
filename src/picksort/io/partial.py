"""The hidden files in which results are written, and clearing those that a killed job left."""

import os
import platform
import re
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

_NAME = re.compile(r"\.partial-(?P<target>[0-9a-f]{8})-(?P<host>[0-9a-f]{8})-(?P<process>\d{1,9})-")


def _tag(text: str) -> str:
    return f"{zlib.crc32(os.fsencode(text)):08x}"


def partial_file(final: Path) -> Path:
    """A new name beside ``final``, with its extension, which tells whose file it is."""
    owner = f"{_tag(final.name)}-{_tag(platform.node())}-{os.getpid()}"
    return final.with_name(f".partial-{owner}-{uuid.uuid4().hex[:8]}{final.suffix}")


def clear_abandoned(folder: Path, written: Iterable[str]) -> None:
    """Delete the partial files of this machine's dead processes, and other machines' of the ``written`` names."""
    here, targets = _tag(platform.node()), {_tag(name) for name in written}
    for path in folder.glob(".partial-*"):
        if not (owner := _NAME.match(path.name)):
            continue
        is_local = owner["host"] == here
        abandoned = not psutil.pid_exists(int(owner["process"])) if is_local else owner["target"] in targets
        if abandoned:
            with suppress(OSError):
                path.unlink()
