"""A folder of images with its project, and all the steps."""

import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from picksort.core.errors import PicksortError
from picksort.workbench.clean.classes import Cleaning
from picksort.workbench.clean.ctfs import Fitting
from picksort.workbench.clean.refinement import Refining
from picksort.workbench.images.library import Library
from picksort.workbench.images.viewer import Viewing
from picksort.workbench.imports import Importing
from picksort.workbench.pick.edits import Editing
from picksort.workbench.pick.picker import Training
from picksort.workbench.pick.picks import Picking
from picksort.workbench.screening import Screening
from picksort.workbench.sort.objects import Sorting
from picksort.workbench.store.store import Store
from picksort.workbench.upgrade import record_missing_inputs
from picksort.workbench.wording import with_fields

if TYPE_CHECKING:
    from picksort.workbench.sort.results import Results


class Workbench:
    """Any thread may use any part. Long work takes a ``progress``, which can stop it."""

    def __init__(self, folder: Path, store: Store) -> None:
        self.store, self.library = store, Library(folder, store)
        self.picking = Picking(store, self.library)
        self.viewing, self.training = Viewing(self.library, self.picking), Training(self.picking)
        self.editing, self.sorting = Editing(self.picking, self.viewing), Sorting(self.picking)
        self.fitting = Fitting(store, self.library)
        self.cleaning = Cleaning(self.picking, self.fitting, self.training)
        self.refining = Refining(store, self.cleaning)
        self.screening = Screening(self.picking, self.training, self.fitting, self.refining)
        self.importing = Importing(self.picking, self.training, self.sorting, self.refining)
        self._results: Results | None = None
        record_missing_inputs(self)

    def state(self) -> dict[str, Any]:
        """The settings, and counters that rise when anything else changes."""
        facts, measured = self.store.facts, self.sorting.current
        with facts.lock:
            return {
                "folder": str(self.library.folder),
                "project": str(self.store.folder),
                "read_only": self.store.database.is_read_only,
                "unsaved": self.store.database.failure,
                "damage": self.store.damage(),
                "listing": self.library.is_partial,
                "revisions": {
                    "images": self.library.revision,
                    **facts.revisions,
                    **self.store.results.revisions,
                },
                "settings": facts.on_image("setting", 0),
                "diameter": self.picking.diameter,
                "next_round": self.cleaning.next_round.settings(),
                "symmetry": self.refining.symmetry,
                "screen": self.screening.about(),
                "history": facts.next_steps(),
                "edition": measured and measured.edition,
                "search": measured and measured.search.figures(),
            }

    def listing(self) -> dict[str, Any]:
        """Each image's number, title and version; how files are read; and lost ones with marks or labels."""
        facts, entries = self.store.facts, self.library.entries.values()
        return {
            "images": [[entry.id, entry.title, zlib.crc32(entry.stamp.encode())] for entry in entries],
            "stacks": len(self.library.images([]).stacks),
            "notes": self.notes(),
            "missing": self.library.missing(facts.images("mark") | facts.images("label")),
        }

    def notes(self) -> list[str]:
        """What was left out or assumed in reading the images, as the commands say it."""
        return [with_fields(note) for note in self.library.notes()]

    def results(self, edition: str | None = None) -> "Results":
        """The results of sorting."""
        measured = self.sorting.measured(edition)
        from picksort.workbench.sort.results import Results

        if (results := self._results) is None or results.measured is not measured:
            results = self._results = Results(measured, self.viewing)
        return results

    def close(self) -> None:
        """Close the project, after a moment to record the content of the images that were last worked on."""
        with closing(self.store), suppress(PicksortError):
            self.library.check(seconds=1)
