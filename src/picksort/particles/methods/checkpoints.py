"""Saving a long computation's state now and then, so that a rerun can go on from there."""

import time
from typing import Any, Protocol

_SECONDS = 10


class Store(Protocol):
    """Keeps values made of arrays, numbers and containers, as a ``Journal`` does."""

    def save(self, name: object, value: object) -> None: ...

    def load(self, name: object) -> Any: ...


class Checkpoints:
    """A store, or none, and the clock that says when to use it."""

    def __init__(self, store: Store | None = None) -> None:
        self._store, self._last = store, time.monotonic()

    def due(self) -> bool:
        """Whether enough work has been done since the last save."""
        return self._store is not None and time.monotonic() - self._last >= _SECONDS

    def save(self, name: object, value: object) -> None:
        """Keep a value."""
        if self._store is not None:
            self._store.save(name, value)
        self._last = time.monotonic()

    def load(self, name: object) -> Any:
        """The value that an earlier run kept, or None."""
        return None if self._store is None else self._store.load(name)
