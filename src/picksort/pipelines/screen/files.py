"""Writing a screen's tables, picks, particles, picker and report. They appear together."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError
from picksort.io.outputs import Outputs, output
from picksort.io.particles import ParticleTable, write_particles
from picksort.io.picks import write_picks
from picksort.io.stack_folder import STACKS, note_reader, remove_unread_stacks
from picksort.io.star import append_rows
from picksort.io.tables import write_table
from picksort.picking.apply import picks_table
from picksort.picking.methods.model import PickingModel
from picksort.picking.models import write_picker
from picksort.picking.plots.picks import Panel, thumbnail
from picksort.pipelines.screen.batches import in_batches
from picksort.pipelines.screen.collection import Collection
from picksort.pipelines.screen.records import (
    CLASSES,
    MAP,
    PARTICLES,
    PICKER,
    PICKS,
    REPORT,
    TABLE,
    Micrograph,
    optics_groups,
)
from picksort.pipelines.screen.report import Stage, report_page
from picksort.pipelines.screen.result import ScreenResult, summed_up

_AT_ONCE = 50
_USUAL_WIDTHS = 30
"""A picture with no picks is smoothed as if this many particles would span it."""


def check_files(folder: Path, overwrite: bool) -> None:
    """Refuse, before the long work, a folder whose files cannot be written or are the user's."""
    own = [folder / name for name in (TABLE, PICKS, PARTICLES, PICKER, REPORT)]
    Outputs(overwrite).check(
        *own, folder / CLASSES / PARTICLES, folder / MAP / PARTICLES, folder / MAP / "map.mrc"
    )


def _remove_if_empty(folder: Path) -> None:
    """The link to the stacks, which a STAR file there needed, does not count."""
    if folder.is_dir() and all(entry.name == STACKS and entry.is_symlink() for entry in folder.iterdir()):
        (folder / STACKS).unlink(missing_ok=True)
        folder.rmdir()


class Writer:
    """Writes a collection's files as they stand. ``result`` is what they last said."""

    def __init__(self, collection: Collection) -> None:
        self._collection, self._store, self._folder = collection, collection.store, collection.store.folder
        self._panel = lru_cache(12)(self._drawn)
        self.result: ScreenResult | None = None

    def write(self, stage: Stage) -> None:
        """Replace the files, and remove those that no longer hold. Half-done work leaves them as they are."""
        collection, folder = self._collection, self._folder
        if collection.busy or not collection.micrographs:
            return
        result = summed_up(collection)
        micrographs = [collection.micrographs[image] for image in result.micrographs["image"]]
        gone = [
            folder / name for name, holds in ((CLASSES, collection.classes), (MAP, result.map)) if not holds
        ]
        with Outputs(collection.settings.overwrite) as outputs:
            write_table(result.micrographs, outputs.stage(folder / TABLE))
            if collection.model:
                write_picker(collection.model, outputs.stage(folder / PICKER))
                self._stage_picks([own for own in micrographs if own.scan], collection.model, outputs)
            else:
                outputs.replace_folder(folder, f"{Path(PICKS).stem}/*.star")
                outputs.replace_folder(folder, PICKS)
            kept = [own for own, count in zip(micrographs, result.micrographs["kept"], strict=True) if count]
            if kept:
                self._stage_particles(kept, outputs)
            else:
                outputs.replace_folder(folder, PARTICLES, lambda path: path.parent == folder.resolve())
            for old in gone:
                outputs.replace_folder(old, "*")
            report_page(result, self._panel_of, stage).write(outputs.stage(folder / REPORT))
        for old in gone:
            _remove_if_empty(old)
        self.result = result

    def mark_stopped(self) -> None:
        """Leave the files as they were last written, with a report that no longer says that it follows the work."""
        if self.result:
            with output(self._folder / REPORT, self._collection.settings.overwrite) as path:
                report_page(self.result, self._panel_of, "stopped").write(path)

    def remove_old_stacks(self) -> None:
        """Remove the stacks of earlier pickers, unless a STAR file still names them."""
        needed = [own.stack for own in self._collection.micrographs.values()]
        remove_unread_stacks(self._folder / STACKS, needed)

    def _stage_picks(self, micrographs: list[Micrograph], model: PickingModel, outputs: Outputs) -> None:
        def tables() -> Iterator[pd.DataFrame]:
            for some in in_batches(micrographs, _AT_ONCE):
                yield picks_table({own.ref: self._store.picks(own) for own in some}, model.contrast)

        # The set's own names know how the user's list spells them.
        spelt = {name: name for name in self._collection.runner.images.names}
        names = [spelt.get(own.ref.image, own.ref.image) for own in micrographs]
        write_picks(tables(), self._folder / PICKS, outputs, names)

    def _stage_particles(self, micrographs: list[Micrograph], outputs: Outputs) -> None:
        star, (optics, groups) = self._folder / PARTICLES, optics_groups(micrographs)
        tables = (self._store.rows(some, groups, "kept") for some in in_batches(micrographs, _AT_ONCE))
        staged = outputs.stage(star)
        first = write_particles(ParticleTable(optics, next(tables), star.absolute()), staged)
        for rows in tables:
            append_rows(rows[first.rows.columns], staged)
        note_reader(star, [self._folder / micrographs[0].stack])

    def _panel_of(self, image: str) -> Panel | None:
        own = self._collection.micrographs.get(image)
        return self._panel(image, (own.key, own.picker)) if own else None

    def _drawn(self, image: str, version: tuple[str, str]) -> Panel | None:
        """A micrograph with its picks, or None if its file has gone. ``version`` is for the cache."""
        own = self._collection.micrographs[image]
        with suppress(BadImageError):
            pixels = self._collection.runner.images.read(own.ref).pixels
            diameter = own.scan.diameter if own.scan else max(pixels.shape) / _USUAL_WIDTHS
            xy = self._store.picks(own).xy if own.scan else np.empty((0, 2))
            return Panel(str(own.ref), *thumbnail(pixels, diameter), xy, diameter)
        return None
