"""The errors that picksort raises on purpose. Each message is written for the user.

A message names a function's argument between backticks, alone or with a value: `pixel_size`, `z="max"`,
`overwrite=True`. That is how Python shows it. The command line and the workbench respell it with ``spelled``.
"""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from picksort.core.notes import Skipped

_ARGUMENT = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")


def spelled(message: str, spell: Callable[[str, str | None], str]) -> str:
    """The message with each argument replaced by ``spell(name, value)``. A value has lost its quotes."""
    return _ARGUMENT.sub(lambda found: spell(found[1], found[2] and found[2].strip("\"'")), message)


class PicksortError(Exception):
    """Bad input, or a job that cannot be done. The message names the cause and, if known, the remedy.

    Examples
    --------
    >>> import picksort
    >>> try:
    ...     picksort.open_images("missing.mrc")
    ... except picksort.PicksortError as error:
    ...     print(error)
    There is no file or folder missing.mrc.
    """


class BadImageError(PicksortError):
    """One image cannot be used. The runner names it, skips it and goes on."""


class CancelledError(PicksortError):
    """The user stopped the job."""

    def __init__(self, message: str = "Stopped; nothing was written.") -> None:
        super().__init__(message)


class NoUsableImageError(PicksortError):
    """Every image of a pass was bad. ``skipped`` says why each was."""

    def __init__(self, message: str, skipped: Sequence["Skipped"] = ()) -> None:
        super().__init__(message)
        self.skipped = list(skipped)
