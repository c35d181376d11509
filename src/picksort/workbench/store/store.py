"""A project: the database, and the folder of models, classes and exports around it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.core.names import PROJECT_FOLDER
from picksort.workbench.store.database import FILE, Database, damaged
from picksort.workbench.store.facts import Facts
from picksort.workbench.store.results import Results
from picksort.workbench.store.runs import (
    IMPORTED,
    files_stamp,
    first_fault,
    new_run,
    remove,
    runs_in,
    stored_runs,
)

KEPT_RESULTS = {"picker": 10, "ctf": 10, "clean": 4, "map": 4, "reference": 4}
"""For each setting that points to a run: how many of its values, with the present one, undo can reach."""

_UNFINISHED = ".unfinished-"


class Store:
    """Opens the project in a folder, or starts one there."""

    def __init__(self, folder: Path) -> None:
        if not os.path.lexists(folder / FILE) and (
            stored_runs(folder) or any(folder.glob("exports/*/.picksort-*"))
        ):
            raise damaged(folder / FILE, "is missing")
        self.database = Database(folder)
        self.folder = folder.resolve()
        self.facts, self.results = Facts(self.database), Results(self.database)
        self._finished = stored_runs(self.folder).keys() | self.results.runs()
        """Runs that no job is still making, so that they are litter once nothing points to them."""
        self._making: set[Path] = set()
        self._checked: dict[Path, tuple[object, Path | None]] = {}

    def path(self, part: str, run: str) -> Path:
        """Where the files of a run go. No name can lead out of the project, and a damaged run is refused."""
        path = self.folder / part / re.sub(r"[^\w-]", "_", run or "_")
        for own in self._in_use():
            if own.with_suffix("") == path and (fault := self._fault(own)):
                raise PicksortError(self._told(fault))
        return path

    @contextmanager
    def making(self, part: str, name: str | None = None) -> Iterator[Path]:
        """A new folder for a run's files, which is removed again if the block fails or is stopped.

        What a killed job left unfinished in the same part is removed first.
        """
        self.database.require_writable()
        folder = self.path(part, name or new_run())
        self._clear_unfinished(folder.parent)
        folder.mkdir(parents=True)
        mark = folder.with_name(_UNFINISHED + folder.name)
        self._making.add(mark)
        try:
            mark.touch()
            yield folder
        except BaseException:
            remove(folder)
            raise
        finally:
            mark.unlink(missing_ok=True)
            self._making.remove(mark)

    def check(self) -> None:
        """Read the files of those runs in use that have not been checked since opening."""
        for run in self._in_use():
            if run not in self._checked or self._checked[run][1]:
                self._fault(run)

    def damage(self, setting: str | None = None) -> list[str]:
        """A sentence for each run in use, or of one setting, that was found damaged."""
        faults = (self._checked.get(run, (None, None))[1] for run in self._in_use(setting))
        return [self._told(fault) for fault in faults if fault]

    def tidy(self) -> None:
        """Delete the runs that neither the present settings nor undo can reach. No other job may be running."""
        with self.facts.lock:
            for name, count in KEPT_RESULTS.items():
                self.facts.shorten_history(name, count)
            reachable = runs_in(self.facts.reachable_settings())
            litter, self._finished = self._finished - reachable, reachable
            self.results.drop(litter)
        for name, path in stored_runs(self.folder).items():
            if name in litter and not self._checked.get(path, (None, None))[1]:
                remove(path)

    def close(self) -> None:
        """Let another process open the project. Nothing is left to save."""
        self.database.close()

    def _in_use(self, setting: str | None = None) -> list[Path]:
        """The file or folder of each run that the present settings, or one of them, point to."""
        settings = self.facts.on_image("setting", 0)
        if setting:
            settings = {setting: settings.get(setting, {})}
        picker, clean = settings.get("picker", {}), settings.get("clean", {})
        volume, reference = settings.get("map", {}), settings.get("reference", {})
        names = [f"rounds/{run}" for run in clean.get("rounds", [])]
        if picker and not picker["run"].startswith(IMPORTED):
            names.append(f"pickers/{picker['run']}.safetensors")
        if volume:
            names.append(f"maps/{volume['run']}")
        if reference:
            names.append(f"references/{reference['run']}")
        if "stacks" in clean:
            names.append(f"stacks/{clean['stacks']}")
        return [self.folder / name for name in names]

    def _fault(self, run: Path) -> Path | None:
        stamp = files_stamp(run)
        if run not in self._checked or self._checked[run][0] != stamp:
            self._checked[run] = stamp, first_fault(run)
        return self._checked[run][1]

    def _told(self, fault: Path) -> str:
        name = fault.relative_to(self.folder).as_posix()
        how = "is damaged, and was left as it is" if fault.exists() else "is missing"
        return f"The project's {name} {how}. Restore it from a backup, or make that result again."

    def _clear_unfinished(self, part: Path) -> None:
        for mark in set(part.glob(f"{_UNFINISHED}?*")) - self._making:
            name = mark.name.removeprefix(_UNFINISHED)
            if name not in runs_in(self.facts.reachable_settings()):
                remove(part / name)
            mark.unlink()


def open_store(images: Path, project: Path | None = None) -> Store:
    """The project of a folder of images: in ``project`` if given, or else inside that folder."""
    if not images.is_dir():
        raise PicksortError(f"There is no folder {images}. Give the folder that holds your images.")
    return Store(project or images / PROJECT_FOLDER)
