"""A cache for threads, limited in bytes, that computes each value once however many ask at the same time."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

Value = TypeVar("Value")


def digest(*values: object) -> str:
    """A short name for plain values, which is the same in every process."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


class Memo:
    """Keeps the values used last. The newest stays even if it alone is past the limit."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._values: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._coming: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value], weigh: Callable[[Value], int]) -> Value:
        """The value of a key. A failure is raised to all who wait for it, and is not remembered."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key][0]
            is_first = key not in self._coming
            future = self._coming.setdefault(key, Future())
        if not is_first:
            return future.result()
        try:
            value = compute()
            self._keep(key, value, weigh(value))
            future.set_result(value)
        except BaseException as error:
            future.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._coming[key]
        return value

    def _keep(self, key: Hashable, value: object, size: int) -> None:
        with self._lock:
            self._values[key] = value, size
            self._bytes += size
            while self._bytes > self._most_bytes and len(self._values) > 1:
                self._bytes -= self._values.popitem(last=False)[1][1]
