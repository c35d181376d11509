"""Saving a long computation's state now and then, so that a rerun can go on from there."""

import time
from typing import Any, Protocol

_SECONDS = 10


class SavedValues(Protocol):
    """Keeps values made of arrays, numbers and containers, as a ``Journal`` does."""

    def save(self, name: object, value: object) -> None: ...

    def load(self, name: object) -> Any: ...


class Checkpoints:
    """Where values are saved, if anywhere, and the clock that says when to save."""

    def __init__(self, saved: SavedValues | None = None) -> None:
        self._saved, self._last = saved, time.monotonic()

    def due(self) -> bool:
        """Whether enough work has been done since the last save."""
        return self._saved is not None and time.monotonic() - self._last >= _SECONDS

    def save(self, name: object, value: object) -> None:
        """Keep a value."""
        if self._saved is not None:
            self._saved.save(name, value)
        self._last = time.monotonic()

    def load(self, name: object) -> Any:
        """The value that an earlier run kept, or None."""
        return None if self._saved is None else self._saved.load(name)
