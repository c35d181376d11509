"""The images of a project's folder, as they come, change, move and go."""

import os
import threading
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref, refs_to_table, table_to_refs
from picksort.io.content import stamp as file_stamp
from picksort.io.image_set import ImageSet, Reading, open_images
from picksort.io.inputs import find_images, natural_order
from picksort.workbench.store.catalogue import Plane, Record, read_records, write_records
from picksort.workbench.store.facts import setting
from picksort.workbench.store.store import Store

_MANY_FILES, _FIRST_FILES, _FIRST_IMAGES = 300, 100, 16
"""Of many files only the first are opened at the start. Fewer are listed, so that each has all its channels."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An image that is in the folder now."""

    record: Record
    ref: Ref

    @property
    def id(self) -> int:
        """Its number in the project."""
        return self.record.id

    @property
    def title(self) -> str:
        """Its path in the folder, with its plane if it has one."""
        name = self.record.name
        return (
            name if self.record.plane == (None,) * 3 else name + str(self.ref)[len(name.rpartition("/")[2]) :]
        )


class Library:
    """Images by number. ``entries`` is replaced whole, so any thread may read it."""

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self._store = folder.resolve(), store
        self.entries: dict[int, Entry] = {}
        """In the order of their names."""
        self.ids: dict[Ref, int] = {}
        self.revision = 0
        self._records = {record.id: record for record in read_records(store.database)}
        self._lock = threading.Lock()
        self._folders: dict[str, str] = {}
        self._set = ImageSet([], inputs=(str(self.folder),), reading=self._reading())
        self._admitted = self._last_look = self._look()
        self.is_partial = len(self._admitted) > _MANY_FILES and not self._set.reading.channels
        """Whether only the first images are listed so far, for the sake of a quick start."""
        if self.is_partial:
            first = open_images(list(islice(self._admitted, _FIRST_FILES)), **vars(self._set.reading))
            self._admit(
                replace(first, refs=first.refs[:_FIRST_IMAGES], inputs=self._set.inputs), self._admitted
            )
        else:
            self._admit(self._set.relisted(), self._admitted)

    def refresh(self) -> None:
        """Look at the folder again. A new or changed file counts once it is the same at two looks in a row."""
        with self._lock:
            look, last, reading = self._look(), self._last_look, self._reading()
            self._last_look = look
            stamps = {
                file: own if last.get(file) == own else self._admitted.get(file) for file, own in look.items()
            }
            settled = {file: stamp for file, stamp in stamps.items() if stamp}
            if reading != self._set.reading:
                self._admit(replace(self._set, refs=[], reading=reading).relisted(), settled)
            elif self.is_partial or settled != self._admitted:
                self._admit(self._set.relisted(), settled)
            self.is_partial = False

    def is_stirring(self) -> bool:
        """A quick hint that a refresh is due. It misses a file that is rewritten in place."""
        unsettled = (
            self.is_partial or self._last_look != self._admitted or self._reading() != self._set.reading
        )
        return unsettled or _stamps(self._folders) != self._folders

    def complete(self) -> None:
        """Make sure that every image is listed, before work that concerns them all."""
        if self.is_partial:
            self.refresh()

    def choose_reading(self, **choices: Any) -> None:
        """Set some of ``z``, ``axes`` and ``channels``, as ``open_images`` takes them."""
        chosen = Reading(**choices).over(self._reading())
        made = {name: value for name, value in vars(chosen).items() if value is not None}
        self._store.facts.act("Choose how files are read", {setting("reading"): made or None})
        self.refresh()

    def entry(self, image: int) -> Entry:
        """An image by its number."""
        if (entry := self.entries.get(image)) is None:
            raise PicksortError("That image is no longer in the folder.")
        return entry

    def missing(self, images: Iterable[int]) -> list[str]:
        """The names of those images whose files are not in the folder now."""
        names = {self._records[image].name for image in images if image not in self.entries}
        return sorted(
            (name for name in names if str(self.folder / name) not in self._admitted), key=natural_order
        )

    def images(self, ids: Iterable[int] | None = None) -> ImageSet:
        """Some images, or all, as the other workflows take them."""
        refs = list(self.ids) if ids is None else [self.entry(image).ref for image in ids]
        return replace(
            self._set, refs=refs, pixel_size=self._store.facts.setting("optics", {}).get("pixel_size")
        )

    def table(self, ids: Iterable[int]) -> pd.DataFrame:
        """The reference columns of images, a row for each number."""
        codes, distinct = pd.factorize(pd.Series(list(ids), dtype=int))
        return refs_to_table(self.entry(image).ref for image in distinct).take(codes).reset_index(drop=True)

    def numbers(self, table: pd.DataFrame) -> list[int]:
        """The number of each row's image, or 0 where that is not one of the folder's."""
        planes = table_to_refs(table.drop(columns=["x", "y", "box"], errors="ignore"))
        return [self.ids.get(plane, 0) for plane in planes]

    def _reading(self) -> Reading:
        return Reading(**self._store.facts.setting("reading", {}))

    def _look(self) -> dict[str, str]:
        """The stamps of the image files."""
        try:
            files = list(find_images([self.folder], may_be_empty=True))
        except (PicksortError, OSError):  # The folder is away for the moment.
            return {}
        is_inside = self.folder in self._store.folder.parents
        own = (f"{self._store.folder}{os.sep}",) if is_inside else ()
        files = [file for file in files if not file.startswith(own)]
        self._folders = _stamps({str(self.folder), *(file.rpartition(os.sep)[0] for file in files)})
        return _stamps(files)

    def _admit(self, listed: ImageSet, stamps: dict[str, str]) -> None:
        """Make those images the library whose files all have stamps, and save what is new about them."""
        start, how = len(str(self.folder / "_")) - 1, f" {listed.reading.z} {listed.reading.axes}"
        names = {file: file[start:].replace(os.sep, "/") for file in stamps}
        found = {}
        for ref in listed.refs:
            files = listed.joined.names(ref.image)[:-1] or [ref.image]
            if all(file in stamps for file in files):
                found[ref] = names[ref.image], " ".join(stamps[file] for file in files) + how
        known = {(record.name, record.plane): record for record in self._records.values()}
        moves = _moves(known.values(), set(names.values()), dict(found.values()))
        numbers, entries = count(max(self._records, default=0) + 1), {}
        for ref, (name, stamp) in found.items():
            plane: Plane = ref.series, ref.t, ref.z
            before = known.get((moves.get(name, name), plane))
            record = Record(before.id if before else next(numbers), name, plane, stamp)
            entries[record.id] = Entry(record, ref)
        news = {
            image: entry.record
            for image, entry in entries.items()
            if self._records.get(image) != entry.record
        }
        self._store.results.forget(
            image for image, new in news.items() if self._records.get(image, new).stamp != new.stamp
        )
        write_records(self._store.database, news.values())
        self._records = self._records | news
        self._set, self._admitted = listed, stamps
        self.entries, self.ids = entries, {entry.ref: image for image, entry in entries.items()}
        self.revision += 1


def _stamps(paths: Iterable[str]) -> dict[str, str]:
    """The size and time of change of each path that exists."""
    return {path: f"{own[0]}:{own[1]}" for path in paths if (own := file_stamp(path))}


def _moves(records: Iterable[Record], present: Container[str], stamps: dict[str, str]) -> dict[str, str]:
    """For each new file that has the file name and the stamp of just one lost file: the name that it had."""
    known, lost, new = set(), defaultdict(set), defaultdict(list)
    for record in records:
        known.add(record.name)
        if record.name not in present:
            lost[record.name.rpartition("/")[2], record.stamp].add(record.name)
    for name in stamps.keys() - known if lost else ():
        new[name.rpartition("/")[2], stamps[name]].append(name)
    return {
        new[key][0]: lost[key].pop()
        for key in lost.keys() & new.keys()
        if len(lost[key]) == len(new[key]) == 1
    }
