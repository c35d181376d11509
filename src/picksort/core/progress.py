"""How long jobs report progress, and how they are stopped."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called as ``progress(stage, done, total)``. It cancels the job by raising ``CancelledError``."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing and never cancel."""
