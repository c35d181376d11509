"""The step Screen: the job ``screen`` on the project's micrographs, with its settings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.workbench.clean.ctfs import Fitting
from picksort.workbench.clean.refinement import Refining
from picksort.workbench.pick.picker import Training
from picksort.workbench.pick.picks import Picking


class Screening:
    """Its results are a folder of the project, which each run brings up to date. Undo does not touch them."""

    def __init__(self, picking: Picking, training: Training, fitting: Fitting, refining: Refining) -> None:
        self._picking, self._training, self._fitting, self._refining = picking, training, fitting, refining
        self._folder = picking.store.folder / "screen"

    @property
    def _report(self) -> Path:
        return self._folder / "report.html"

    def about(self) -> dict[str, Any]:
        """Where the files are, and when the report was ``written``, in seconds; None if there is none."""
        written = self._report.stat().st_mtime if self._report.is_file() else None
        return {"folder": str(self._folder), "written": written, "has_picker": self._picking.has_model}

    def report(self) -> bytes:
        """The page that ``screen`` wrote."""
        if not self._report.is_file():
            raise PicksortError("There is no report yet. Screen the micrographs first.")
        return self._report.read_bytes()

    def screen(self, watch: bool, progress: Progress = silent) -> None:
        """Screen the micrographs in use, with the project's picker, or else its examples, or else neither."""
        progress("Starting", 0, 1)
        from picksort.pipelines.screen.screen import screen

        picking, library = self._picking, self._picking.library
        with picking.store.facts.lock:
            # A watch lists the folder again, so it must know which images stay out.
            left_out = frozenset(library.entry(image).ref for image in self._fitting.left_out())
            images = replace(library.images(picking.in_use()), left_out=left_out)
            model = replace(picking.model(), threshold=picking.threshold) if picking.has_model else None
            examples, size = self._training.examples(), picking.given_size
            optics, symmetry = self._fitting.optics, self._refining.symmetry
        if not images.refs:
            raise PicksortError("Every image is left out. Use some again in Clean first.")
        screen(
            images,
            self._folder,
            examples=None if model or examples.empty else examples,
            model=model,
            diameter=None if model else size,
            **optics,
            symmetry=symmetry,
            watch=watch,
            progress=progress,
        )
