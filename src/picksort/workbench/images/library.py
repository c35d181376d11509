"""The images of a project's folder, as they come, change, move and go."""

import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref, refs_to_table, table_to_refs
from picksort.core.wording import counted
from picksort.io.image_set import ImageSet, Reading
from picksort.io.inputs import list_images, natural_order
from picksort.io.screens import join_files
from picksort.workbench.images import contents
from picksort.workbench.store.catalogue import Plane, Record, read_records, write_records
from picksort.workbench.store.facts import setting
from picksort.workbench.store.store import Store

_MANY_FILES, _FIRST_FILES, _FIRST_IMAGES = 300, 100, 16
"""Of many files only the first are opened at the start. Fewer are listed, so that each has all its channels."""
_CHECKED_AT_ONCE = 64 << 20
"""Up to this many bytes of files with new stamps are read on the spot. More are left to ``check``."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An image that is in the folder now."""

    id: int
    """Its number in the project."""
    name: str
    """Its file's path from the folder."""
    ref: Ref
    files: tuple[str, ...]
    stamp: str

    @property
    def title(self) -> str:
        """Its path in the folder, with its plane if it has one."""
        is_plane = (self.ref.series, self.ref.t, self.ref.z) != (None, None, None)
        return self.name + str(self.ref)[len(self.name.rpartition("/")[2]) :] if is_plane else self.name


class Library:
    """Images by number. ``entries`` is replaced whole, so any thread may read it."""

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self._store = folder.resolve(), store
        self.entries: dict[int, Entry] = {}
        """In the order of their names."""
        self.ids: dict[Ref, int] = {}
        self.revision = 0
        self._records = {record.id: record for record in read_records(store.database)}
        self._depended_on: set[int] = set()
        self._unreadable: set[Entry] = set()
        self._assumed: set[int] = set()
        """The images of a copied project of format 1, which could be compared by size alone."""
        self._lock = threading.RLock()
        self._folders: dict[str, str] = {}
        self._named: list[str] = []
        """The files with the user's work on them that a folder's listing leaves out, such as thumbnails."""
        self._admitted = self._last_look = self._look()
        self._set = self._wanted(ImageSet([]))
        self.is_partial = len(self._admitted) > _MANY_FILES and not self._set.reading.channels
        """Whether only the first images are listed so far, for the sake of a quick start."""
        if self.is_partial:
            first = replace(self._set, inputs=tuple(islice(self._admitted, _FIRST_FILES))).relisted()
            self._admit(
                replace(first, refs=first.refs[:_FIRST_IMAGES], inputs=self._set.inputs), self._admitted
            )
        else:
            self._admit(self._set.relisted(), self._admitted)

    def refresh(self) -> None:
        """Look at the folder again. A new or changed file counts once it is the same at two looks in a row."""
        with self._lock:
            look, last = self._look(), self._last_look
            self._last_look = look
            stamps = {
                file: own if last.get(file) == own else self._admitted.get(file) for file, own in look.items()
            }
            settled = {file: stamp for file, stamp in stamps.items() if stamp}
            if self._is_read_otherwise():
                self._admit(self._wanted(replace(self._set, refs=[])).relisted(), settled)
            elif self.is_partial or settled != self._admitted:
                self._admit(self._wanted(self._set).relisted(), settled)
            self.is_partial = False

    def is_stirring(self) -> bool:
        """A quick hint that a refresh is due. It misses a file that is rewritten in place."""
        unsettled = self.is_partial or self._last_look != self._admitted or self._is_read_otherwise()
        return unsettled or contents.stamps_of(self._folders) != self._folders

    def complete(self, progress: Progress = silent) -> None:
        """Make sure that every image is listed and is what its results say, before work that concerns them all."""
        if self.is_partial:
            self.refresh()
        total = len(self._doubted())
        while doubted := self._doubted():
            progress("Checking the images", max(0, total - len(doubted)), total)
            self._digest(doubted, seconds=0.5)

    def check(self, seconds: float) -> bool:
        """Read files for about so long: those with new stamps, then those that results depend on. True if done."""
        facts, entries, records = self._store.facts, self.entries, self._records
        waiting = self._doubted()
        if unknown := [entry for entry in entries.values() if not records[entry.id].digest]:
            used = self._store.results.computed() | facts.images("mark") | facts.images("label")
            used |= self._depended_on
            waiting += [entry for entry in unknown if entry.id in used and entry not in self._unreadable]
        return self._digest(waiting, seconds)

    def editions(self, ids: Iterable[int]) -> list[tuple[int, int]]:
        """The content of some images, as the input of a result: how often each has changed, if ever.

        A copy of the files leaves it as it is.
        """
        images, records = sorted(ids), self._records
        self._depended_on = self._depended_on.union(images)
        return [(image, records[image].edition) for image in images if records[image].edition]

    def notes(self) -> list[str]:
        """How the files are read, which were left out, and what is not certain about them."""
        notes = self._set.notes()
        if self._set.planes_apart and (planes := join_files(list(self._admitted), strict=False).stacks):
            notes.append(
                f"{len(planes):,} files look like the planes of z-stacks. They stay separate images, as in the "
                "release that made this project, until you open it with a choice for z."
            )
        if doubted := self._doubted():
            notes.append(
                f"Checking that {counted(len(doubted), 'image')} with new file dates did not change."
            )
        if self._assumed:
            notes.append(
                f"Kept the results of {counted(len(self._assumed), 'image')} with new file dates and the same "
                "size, since the release that made them did not record the images' content."
            )
        return notes

    def choose_reading(self, **choices: Any) -> None:
        """Set some of ``z``, ``axes`` and ``channels``, as ``open_images`` takes them."""
        chosen = Reading(**choices).over(self._reading())
        made = {name: value for name, value in vars(chosen).items() if value is not None}
        changes = {setting("reading"): made or None}
        if choices.get("z") is not None:
            changes[setting("planes_apart")] = None
        self._store.facts.act("Choose how files are read", changes)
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

    def _wanted(self, images: ImageSet) -> ImageSet:
        """A set with the inputs and the choices that are in force, to be listed again."""
        apart = self._store.facts.setting("planes_apart", False)
        inputs = (str(self.folder), *self._named)
        return replace(images, inputs=inputs, reading=self._reading(), planes_apart=apart)

    def _is_read_otherwise(self) -> bool:
        wanted = self._wanted(self._set)
        return (wanted.reading, wanted.planes_apart) != (self._set.reading, self._set.planes_apart)

    def _look(self) -> dict[str, str]:
        """The stamps of the image files."""
        try:
            files = list(list_images([self.folder], may_be_empty=True).images)
        except (PicksortError, OSError):  # The folder is away for the moment.
            return {}
        is_inside = self.folder in self._store.folder.parents
        own = (f"{self._store.folder}{os.sep}",) if is_inside else ()
        files = [file for file in files if not file.startswith(own)]
        facts = self._store.facts
        worked_on = (
            facts.images("mark") | facts.images("stroke") | facts.images("label")
        ) & self._records.keys()
        others = {str(self.folder / self._records[image].name) for image in worked_on}.difference(files)
        self._named = sorted(contents.stamps_of(others), key=natural_order)
        files += self._named
        self._folders = contents.stamps_of(
            {str(self.folder), *(file.rpartition(os.sep)[0] for file in files)}
        )
        return contents.stamps_of(files)

    def _admit(self, listed: ImageSet, stamps: dict[str, str]) -> None:
        """Make those images the library whose files all have stamps, and save what is new about them."""
        start, how = len(str(self.folder / "_")) - 1, f" {listed.reading.z} {listed.reading.axes}"
        names = {file: file[start:].replace(os.sep, "/") for file in stamps}
        found = {}
        for ref in listed.refs:
            files = tuple(listed.joined.names(ref.image)[:-1] or [ref.image])
            if all(file in stamps for file in files):
                found[ref] = files, " ".join(stamps[file] for file in files) + how
        known = {(record.name, record.plane): record for record in self._records.values()}
        own_stamps = {names[ref.image]: stamp for ref, (_, stamp) in found.items()}
        moves = _moves(known.values(), set(names.values()), own_stamps)
        numbers, entries = count(max(self._records, default=0) + 1), {}
        for ref, (files, stamp) in found.items():
            name = names[ref.image]
            before = known.get((moves.get(name, name), _plane(ref)))
            entry = Entry(before.id if before else next(numbers), name, ref, files, stamp)
            entries[entry.id] = entry
        self._save(self._compared(entries.values()))
        self._set, self._admitted = listed, stamps
        self.entries, self.ids = entries, {entry.ref: image for image, entry in entries.items()}
        self.revision += 1
        doubted = self._doubted()
        if sum(int(stamps[file].partition(":")[0]) for file in _files(doubted)) <= _CHECKED_AT_ONCE:
            self._digest(doubted)

    def _compared(self, entries: Collection[Entry]) -> list[Record]:
        """The images' records, as far as their stamps alone tell."""
        earlier = [(self._records[entry.id], entry.stamp) for entry in entries if entry.id in self._records]
        old = [(record, now) for record, now in earlier if contents.is_of_format_1(record)]
        is_copy = not any(record.stamp == contents.sizes_and_times(now) for record, now in old)
        records = []
        for entry in entries:
            record = self._records.get(entry.id) or Record(
                entry.id, entry.name, _plane(entry.ref), entry.stamp
            )
            if contents.has_changed(record, entry.stamp, is_copy):
                record = contents.renewed(record, entry.stamp)
            records.append(record if record.name == entry.name else replace(record, name=entry.name))
        if old and is_copy:
            kept = {record.id for record in records if contents.is_of_format_1(record)}
            self._assumed |= kept & self._store.results.computed()
        return records

    def _doubted(self) -> list[Entry]:
        """The images whose stamps have changed, though their content may not have."""
        entries, records = self.entries, self._records
        return [
            entry
            for image, entry in entries.items()
            if records[image].digest and records[image].stamp != entry.stamp and entry not in self._unreadable
        ]

    def _digest(self, entries: list[Entry], seconds: float = math.inf) -> bool:
        """Read the images' files until the time is up, and record their content. True if all were read."""
        end, digests = time.monotonic() + seconds, dict[tuple[str, ...], str | None]()
        for files in dict.fromkeys(entry.files for entry in entries):
            if digests and time.monotonic() > end:
                break
            digests[files] = contents.content(files, self._admitted)
        with self._lock:
            records = []
            for entry in (entry for entry in entries if entry.files in digests):
                record, found = self._records[entry.id], digests[entry.files]
                if found is None or self.entries.get(entry.id) != entry:
                    self._unreadable.add(entry)
                elif record.digest in ("", found):
                    records.append(replace(record, stamp=entry.stamp, digest=found))
                else:
                    records.append(contents.renewed(record, entry.stamp, found))
            was_doubted = any(self._records[record.id].digest for record in records)
            self._save(records)
            self.revision += was_doubted
        return all(entry.files in digests for entry in entries)

    def _save(self, records: Iterable[Record]) -> None:
        """Store the records that are new, after dropping the results of those whose content has changed."""
        news = {record.id: record for record in records if self._records.get(record.id) != record}
        self._store.results.forget(
            image for image, new in news.items() if self._records.get(image, new).edition != new.edition
        )
        write_records(self._store.database, news.values())
        self._records = self._records | news


def _plane(ref: Ref) -> Plane:
    return ref.series, ref.t, ref.z


def _files(entries: Iterable[Entry]) -> set[str]:
    return {file for entry in entries for file in entry.files}


def _moves(records: Iterable[Record], present: Container[str], stamps: dict[str, str]) -> dict[str, str]:
    """For each new file that has the file name, size and time of just one lost file: the name that it had."""
    known, lost, new = set(), defaultdict(set), defaultdict(list)
    for record in records:
        known.add(record.name)
        if record.name not in present:
            lost[record.name.rpartition("/")[2], contents.sizes_and_times(record.stamp)].add(record.name)
    for name in stamps.keys() - known if lost else ():
        new[name.rpartition("/")[2], contents.sizes_and_times(stamps[name])].append(name)
    return {
        new[key][0]: lost[key].pop()
        for key in lost.keys() & new.keys()
        if len(lost[key]) == len(new[key]) == 1
    }
