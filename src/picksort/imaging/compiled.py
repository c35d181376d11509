"""Compiling loops with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like ``numba.njit``, which frees Python's lock and keeps the compiled code where it can."""

    def decorate(function: Callable[..., Any]) -> Any:
        jit = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        with suppress(RuntimeError):  # Neither the install nor the home folder can be written.
            jit.enable_caching()
        return jit

    return decorate
