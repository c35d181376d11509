"""Counts and lists in words, for messages."""

from collections.abc import Sequence


def counted(count: int, one: str, many: str | None = None) -> str:
    """``1 image``, ``1,200 images``, or with ``many`` given, ``2 classes``."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def listed(items: Sequence[str]) -> str:
    """``a``, ``a and b``, or ``a, b and c``."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]
