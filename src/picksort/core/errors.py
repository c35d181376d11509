"""The errors that picksort raises on purpose. Each message is written for the user."""


class PicksortError(Exception):
    """Bad input, or a job that cannot be done. The message names the cause and, if known, the remedy."""


class BadImageError(PicksortError):
    """One image cannot be used. The runner names it, skips it and goes on."""


class CancelledError(PicksortError):
    """The user stopped the job."""

    def __init__(self, message: str = "Stopped; nothing was written.") -> None:
        super().__init__(message)


class NoUsableImageError(PicksortError):
    """Every image of a pass was bad."""
