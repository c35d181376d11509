"""Refusing a word that is not among the choices."""

from collections.abc import Collection

from picksort.core.errors import PicksortError


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    """Refuse a method, a kind or the like that does not exist, and list those that do."""
    if given not in choices:
        raise PicksortError(f"There is no {what} '{given}'. Choose from: {', '.join(choices)}.")
