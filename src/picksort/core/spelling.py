"""The one rule for when two spellings of a class or a condition are the same."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

_SHORTEST_WORD = 4


def spelling_key(name: str) -> str:
    """What all spellings of a name share. Case and a full stop count only in short codes, as ``AA`` and ``Aa``.

    >>> spelling_key(" Early  S-phase.") == spelling_key("early s-phase"), spelling_key("AA") == spelling_key("Aa")
    (True, False)
    """
    name = " ".join(name.split())
    if sum(map(str.isalpha, name)) < _SHORTEST_WORD:
        return unicodedata.normalize("NFC", name)
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def spellings(names: Iterable[str], settled: Iterable[str] = ()) -> dict[str, str]:
    """The spelling to use for each name: a ``settled`` one, or else the commonest, or else the first."""
    ranked, chosen = [*settled, *(name for name, _ in Counter(names).most_common())], dict[str, str]()
    return {name: chosen.setdefault(spelling_key(name), name.strip()) for name in ranked}


def alike_but_for_case(names: Iterable[str]) -> list[str]:
    """Those of some distinct names that differ from another only in letter case."""
    folded = {name: name.casefold() for name in names}
    counts = Counter(folded.values())
    return [name for name, key in folded.items() if counts[key] > 1]
