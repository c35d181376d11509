"""The 3D step: refining the kept particles to a map."""

import shutil
from pathlib import Path
from typing import Any, Literal

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.workbench.clean.classes import Cleaning
from picksort.workbench.inputs import Inputs, fingerprints
from picksort.workbench.store.facts import setting
from picksort.workbench.store.store import Store

Picture = Literal["map", "fsc", "views"]


class Refining:
    """The setting ``map`` describes the last refinement, and ``reference`` the map to start from, if any."""

    def __init__(self, store: Store, cleaning: Cleaning) -> None:
        self._store, self._facts, self._cleaning = store, store.facts, cleaning

    @property
    def about(self) -> dict[str, Any]:
        """The ``run``, its ``inputs``, and its figures."""
        return self._facts.setting("map", {})

    @property
    def folder(self) -> Path:
        """What ``refine`` wrote."""
        if not (about := self.about):
            raise PicksortError("There is no map yet. Refine the kept particles first.")
        return self._store.path("maps", about["run"])

    def inputs(self) -> Inputs:
        """What a map would be refined from now."""
        return {"kept": self._cleaning.decision(), "reference": self._facts.setting("reference")}

    def review(self) -> dict[str, Any]:
        """How many particles are kept."""
        return {"kept": self._cleaning.kept_count()}

    def picture(self, name: Picture) -> bytes:
        """One of the map's pictures, as PNG."""
        return (self.folder / f"{name}.png").read_bytes()

    def reference_file(self, reference: dict[str, str] | None) -> Path | None:
        """The project's copy of a reference."""
        return self._store.path("references", reference["run"]) / "reference.mrc" if reference else None

    def set_reference(self, path: Path | None) -> None:
        """Start from a copy of this map, or with None from the particles alone."""
        if path is None:
            self._facts.act("Remove the reference", {setting("reference"): None})
            return
        from picksort.io.volumes import open_map

        open_map(path)
        with self._store.making("references") as folder:
            shutil.copyfile(path, folder / "reference.mrc")
            self._facts.act(
                "Choose a reference", {setting("reference"): {"run": folder.name, "name": path.name}}
            )

    def refine(self, symmetry: str, progress: Progress = silent) -> None:
        """Refine the kept particles. Asked again after a stop, it goes on from its last iteration."""
        progress("Starting", 0, 1)
        from picksort.volumes.refine import refine

        with self._facts.lock:
            inputs, mask = fingerprints(self.inputs()), self._cleaning.about.get("mask")
        particles, reference = self._cleaning.kept_particles(), self._facts.setting("reference")
        with self._store.making("maps") as folder:
            start = self.reference_file(reference)
            result = refine(
                particles, folder, reference=start, symmetry=symmetry, diameter=mask, progress=progress
            )
            figures = {
                name: value for name, value in result.figures().items() if name not in ("fsc", "iterations")
            }
            about = {
                "run": folder.name,
                "inputs": inputs,
                "reference": reference,
                "summary": result.summary(),
                "notes": result.notes,
            }
            self._facts.act("Refine", {setting("map"): figures | about})
