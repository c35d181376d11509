"""A project's classes and labels. A label belongs to an image and a place, not to one run of the picker."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.spelling import spelling_key, spellings
from picksort.workbench.images.library import Library
from picksort.workbench.pick.marks import place_key, places
from picksort.workbench.store.facts import Changes, Facts, setting

Source = Literal["images", "picks", "windows"]
Spot = tuple[int, str]
"""An image's number, and the key of an object in it."""

LONGEST_NAME = 120
NOUNS: dict[Source, str] = {"images": "image", "picks": "pick", "windows": "window"}
"""What one object of each kind is called."""


def spot(source: Source, image: int, x: float | None, y: float | None) -> Spot:
    """Where an object's label is kept. Each kind of object has labels of its own."""
    return image, f"{source}:{'' if x is None or y is None else place_key(x, y)}"


@dataclass(frozen=True, slots=True)
class Given:
    """What the user said of one object."""

    name: str
    """Empty for an audit object that has no answer yet, or is ``unsure``."""
    audit: bool = False
    unsure: bool = False
    """Whether the answer in the audit was that its class cannot be told."""


class Labels:
    """Each method that changes anything is one step of the history."""

    def __init__(self, facts: Facts, library: Library) -> None:
        self._facts, self.library = facts, library
        self.lock = facts.lock
        """The project's lock, for reading labels and changing them in one step."""

    @property
    def revision(self) -> tuple[int, tuple[str, ...]]:
        """Differs whenever the labels or the classes do."""
        return self._facts.revisions["label"], tuple(self.names)

    @property
    def names(self) -> list[str]:
        """The classes, in the order of their number keys. A class stored in two spellings has the first."""
        return list(dict.fromkeys(spellings((), self._facts.setting("classes", [])).values()))

    @property
    def keys(self) -> dict[str, int]:
        """Each class's number key and colour, from 0. A deleted class leaves its own free for the next new one."""
        free = self._facts.setting("free_keys", [])
        return dict(zip(self.names, (key for key in count() if key not in free), strict=False))

    def of(self, source: Source | None = None) -> dict[Spot, Given]:
        """The labels of one kind of object, or of all."""
        with self.lock:
            facts = self._facts.of_kind("label")
            spelling = spellings((name for name, *_ in facts.values()), self.names)
            own = (place for place in facts if place[1].startswith(source or ""))
            return {place: Given(spelling[facts[place][0]], *facts[place][1:]) for place in own}

    def sample(self, source: Source | None = None) -> dict[Spot, Given]:
        """Those of the labels that are in an audit."""
        return {place: given for place, given in self.of(source).items() if given.audit}

    def references(self, spots: list[Spot]) -> pd.DataFrame:
        """The references of labels of one kind, indexed by position in ``spots``. Missing images are left out."""
        rows = [row for row, (image, _) in enumerate(spots) if image in self.library.entries]
        table = self.library.table(spots[row][0] for row in rows).set_axis(rows)
        if rows and not spots[0][1].startswith("images"):
            table[["x", "y"]] = places(spots[row][1].partition(":")[2] for row in rows)
        return table

    def write(
        self,
        title: str,
        labels: Mapping[Spot, Given | None],
        keys: Mapping[str, int] | None = None,
        more: Changes | None = None,
    ) -> None:
        """Set or remove labels, with ``more`` changes in the same step.

        ``keys`` has the classes, by default the present ones. Any others that the labels name are added.
        """
        with self.lock:
            keys = self.keys if keys is None else keys
            spelling = {"": ""} | spellings([own.name for own in labels.values() if own and own.name], keys)
            changes: Changes = {
                ("label", *place): given and _stored(replace(given, name=spelling[given.name]))
                for place, given in labels.items()
            }
            self._facts.act(title, {**changes, **_classes(keys, spelling.values()), **(more or {})})

    def add(self, name: str) -> None:
        """Add a class with no labels."""
        with self.lock:
            self._facts.act(
                "Add a class", _classes(self.keys, spellings([checked(name)], self.names).values())
            )

    def merge_target(self, old: str, new: str) -> str | None:
        """The other class that already has a class's new name, if any."""
        others = (name for name in self.names if name != old)
        return next((name for name in others if spelling_key(name) == spelling_key(checked(new))), None)

    def rename(self, old: str, new: str) -> None:
        """Rename a class. If the new name is that of another class, the two are merged."""
        new = checked(new)
        with self.lock:
            members, keys = self.members(old), self.keys
            key, merging = keys.pop(old), self.merge_target(old, new) is not None
            labels = {place: Given(new, given.audit) for place, given in members.items()}
            if merging:
                self.write("Merge classes", labels, keys)
            else:
                self.write("Rename a class", labels, keys | {new: key})

    def delete(self, name: str) -> None:
        """Delete a class and its labels. Its audit objects stay in the sample, to be answered again."""
        with self.lock:
            labels = {
                place: Given("", True) if given.audit else None for place, given in self.members(name).items()
            }
            self.write("Delete a class", labels, {own: key for own, key in self.keys.items() if own != name})

    def members(self, name: str) -> dict[Spot, Given]:
        """The labels of a class, on all kinds of object."""
        if name not in self.names:
            raise PicksortError(f"There is no class '{name}' any more.")
        return {place: given for place, given in self.of().items() if given.name == name}


def _stored(given: Given) -> list[object]:
    return [given.name, given.audit, True] if given.unsure else [given.name, given.audit]


def _classes(keys: Mapping[str, int], names: Iterable[str]) -> Changes:
    """The settings for the classes of ``keys``, and for any further ``names``, which get the lowest free keys."""
    by_key = {key: name for name, key in keys.items()}
    new = [name for name in dict.fromkeys(names) if name and name not in keys]
    by_key |= dict(zip((key for key in count() if key not in by_key), new, strict=False))
    return {
        setting("classes"): [by_key[key] for key in sorted(by_key)] or None,
        setting("free_keys"): [key for key in range(max(by_key, default=0)) if key not in by_key] or None,
    }


def checked(name: str) -> str:
    """A class name without the spaces around it, which a saved table would not keep."""
    if not 0 < len(name := name.strip()) <= LONGEST_NAME:
        raise PicksortError(f"A class needs a name of 1 to {LONGEST_NAME} characters.")
    return name
