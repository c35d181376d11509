"""Following a folder while a microscope fills it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from picksort.core.errors import CancelledError
from picksort.core.reference import Ref
from picksort.execution.runner import Runner

SETTLE_SECONDS = 2.0
"""A file counts as complete once it has not changed for this long."""
_BATCH = 200
_WRITING_SHARE = 0.1
"""Rewriting a growing output may take this share of the time."""


def follow(
    runner: Runner,
    work: Callable[[list[Ref]], None],
    forget: Callable[[Ref], object],
    write: Callable[[], None],
    idle: float | None = None,
) -> bool:
    """Hand ``work`` the images that arrive or change, a batch at a time, and ``write`` the results now and then.

    The runner is kept up to date: its ``images`` are those that have settled, and an image leaves its ``skipped``
    when it is tried again. ``forget`` gets each image whose file is still there but no longer counts, as when a
    better sum of its exposure has arrived. The watch ends, with a last ``write``, after ``idle`` seconds without a
    new image, at Ctrl-C, or when the runner's ``progress`` cancels. Gives whether it was ``idle`` that ended it.
    """
    listed, unwritten, went_idle = runner.images, False, False
    seen: dict[Ref, tuple[object, float]] = {}  # Each image's identity, and since when it has had it.
    done: dict[Ref, object] = {}
    changed_at = write_after = time.monotonic()
    with suppress(KeyboardInterrupt, CancelledError):
        while True:
            listed, now = listed.relisted(), time.monotonic()
            for ref in listed.refs:
                identity = listed.identity(ref)
                if ref not in seen or seen[ref][0] != identity:
                    seen[ref], changed_at = (identity, now), now
            for ref in done.keys() - set(listed.refs):
                del done[ref]
                if Path(ref.image).exists():  # A file that was moved away keeps its result.
                    runner.skipped, unwritten = [item for item in runner.skipped if item.ref != ref], True
                    forget(ref)
            settled = [ref for ref in listed.refs if now - seen[ref][1] >= SETTLE_SECONDS]
            if ready := [ref for ref in settled if done.get(ref) != seen[ref][0]][:_BATCH]:
                runner.images, unwritten = replace(listed, refs=settled), True
                runner.skipped = [item for item in runner.skipped if item.ref not in ready]
                work(ready)
                done |= {ref: seen[ref][0] for ref in ready}
            elif idle is not None and now - changed_at > idle + SETTLE_SECONDS:
                went_idle = True
                break
            if unwritten and (began := time.monotonic()) >= write_after:
                write()
                unwritten, write_after = False, began + (time.monotonic() - began) / _WRITING_SHARE
            if not ready:
                runner.progress("Waiting for images", len(done), len(done))
                time.sleep(SETTLE_SECONDS / 2)
    if unwritten:
        write()
    return went_idle
