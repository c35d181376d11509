"""The images of a project's folder, as they come, change, move and go."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref, refs_to_table, table_to_refs
from picksort.formats.inputs import find_images, natural_order
from picksort.project.catalogue import Record, read_records, write_records
from picksort.project.store import Store
from picksort.workflows.images import ImageSet, open_images

Stamp = tuple[int, int]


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
        return self.record.name + str(self.ref).removeprefix(os.path.basename(self.ref.image))  # noqa: PTH119


class Library:
    """Images by number. ``entries`` is replaced whole, so any thread may read it."""

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self._store = folder.resolve(), store
        self.entries: dict[int, Entry] = {}
        """In the order of their names."""
        self.ids: dict[Ref, int] = {}
        self.revision = 0
        self._records = {record.id: record for record in read_records(store.database)}
        self._admitted: dict[str, Stamp] = {}
        self._lock = threading.Lock()
        self._last_look = self._look()
        self._admit(self._last_look)

    def refresh(self) -> None:
        """Look at the folder again. A new or changed file counts once it is the same at two looks in a row."""
        with self._lock:
            look, last = self._look(), self._last_look
            self._last_look = look
            stamps = {
                name: stamp if last.get(name) == stamp else self._admitted.get(name)
                for name, stamp in look.items()
            }
            settled = {name: stamp for name, stamp in stamps.items() if stamp}
            if settled != self._admitted:
                self._admit(settled)

    def entry(self, image: int) -> Entry:
        """An image by its number."""
        if (entry := self.entries.get(image)) is None:
            raise PicksortError("That image is no longer in the folder.")
        return entry

    def missing(self, images: Iterable[int]) -> list[str]:
        """The names of those images that are not in the folder now."""
        return sorted(
            {self._records[image].name for image in images if image not in self.entries}, key=natural_order
        )

    def images(self, ids: Iterable[int] | None = None) -> ImageSet:
        """Some images, or all, as the other workflows take them."""
        refs = list(self.ids) if ids is None else [self.entry(image).ref for image in ids]
        return ImageSet(refs, pixel_size=self._store.facts.setting("optics", {}).get("pixel_size"))

    def table(self, ids: Iterable[int]) -> pd.DataFrame:
        """The reference columns of images, a row for each number."""
        codes, distinct = pd.factorize(pd.Series(list(ids), dtype=int))
        return refs_to_table(self.entry(image).ref for image in distinct).take(codes).reset_index(drop=True)

    def numbers(self, table: pd.DataFrame) -> list[int]:
        """The number of each row's image, or 0 where that is not one of the folder's."""
        planes = table_to_refs(table.drop(columns=["x", "y", "box"], errors="ignore"))
        return [self.ids.get(plane, 0) for plane in planes]

    def _look(self) -> dict[str, Stamp]:
        try:
            files = find_images([self.folder])
        except (PicksortError, OSError):  # An empty folder, or one that is away for the moment.
            return {}
        own = (
            ()
            if self._store.folder in (self.folder, *self.folder.parents)
            else (f"{self._store.folder}{os.sep}",)
        )
        start, stamps = len(os.path.join(self.folder, "")), {}  # noqa: PTH118 - pathlib is too slow for 20,000 files.
        for file in files:
            if not file.startswith(own):
                with suppress(OSError):
                    status = os.stat(file)  # noqa: PTH116
                    stamps[file[start:].replace(os.sep, "/")] = status.st_size, status.st_mtime_ns
        return stamps

    def _admit(self, stamps: dict[str, Stamp]) -> None:
        """Make these files the library, and save what is new about them."""
        known = defaultdict(list)
        for record in self._records.values():
            known[record.name].append(record)
        known |= _moved(known, stamps)
        fresh = [
            name for name, stamp in stamps.items() if all(record.stamp != stamp for record in known[name])
        ]
        last, changed = max(self._records, default=0), []
        for name, refs in self._planes(fresh).items():
            records = {record.plane: record for record in known[name]}
            for plane in ((ref.series, ref.t, ref.z) for ref in refs):
                if plane in records:
                    changed.append(records[plane].id)
                else:
                    last += 1
                records[plane] = Record(
                    records[plane].id if plane in records else last, name, plane, stamps[name]
                )
            known[name] = list(records.values())
        present = [
            record for name, stamp in stamps.items() for record in known[name] if record.stamp == stamp
        ]
        self._store.results.forget(changed)
        write_records(
            self._store.database, [record for record in present if self._records.get(record.id) != record]
        )
        self._records |= {record.id: record for record in present}
        entries = {
            record.id: Entry(record, Ref(self._path(record.name), *record.plane)) for record in present
        }
        self.entries, self.ids = entries, {entry.ref: entry.id for entry in entries.values()}
        self._admitted, self.revision = stamps, self.revision + 1

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name.replace("/", os.sep))  # noqa: PTH118

    def _planes(self, names: list[str]) -> dict[str, list[Ref]]:
        by_path, planes = {self._path(name): name for name in names}, defaultdict(list)
        for ref in open_images(list(by_path)).refs if names else ():
            planes[by_path[ref.image]].append(ref)
        return planes


def _moved(known: dict[str, list[Record]], stamps: dict[str, Stamp]) -> dict[str, list[Record]]:
    """The records of lost files, under the names of the new files that have their file name and stamp."""
    lost, new = defaultdict(list), defaultdict(list)
    for name in known.keys() - stamps.keys():
        lost[name.rpartition("/")[2], max(record.stamp for record in known[name])].append(name)
    for name in stamps.keys() - known.keys():
        new[name.rpartition("/")[2], stamps[name]].append(name)
    pairs = [
        (*lost[key], *new[key]) for key in lost.keys() & new.keys() if len(lost[key]) == len(new[key]) == 1
    ]
    return {now: [replace(record, name=now) for record in known[before]] for before, now in pairs}
