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
from picksort.workbench.wording import with_fields

Picture = Literal["map", "fsc", "views"]

_NO_SYMMETRY = "C1"


class Refining:
    """The setting ``map`` describes the last refinement. ``symmetry`` and ``reference`` are for the next."""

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

    @property
    def symmetry(self) -> str:
        """That of the next refinement: as the user chose it, or else as the map has it."""
        return self._facts.setting("symmetry") or self.about.get("symmetry", _NO_SYMMETRY)

    def inputs(self) -> Inputs:
        """What a map would be refined from now."""
        return {**self._cleaning.kept_inputs(), "reference": self._facts.setting("reference")}

    def review(self) -> dict[str, Any]:
        """How many particles are kept, and the map's notes and resolutions, rounded as in its pictures."""
        about = self.about
        resolutions = {
            name: f"{about[name]:.1f} Å" if about.get(name) else "none"
            for name in ("resolution", "resolution_at_half", "masked_resolution")
        }
        verdict = about.get("views_summary", "")
        return {"kept": self._cleaning.kept_count(), "notes": self.notes(), "views": verdict, **resolutions}

    def notes(self) -> list[str]:
        """What the last refinement assumed or doubted."""
        return [with_fields(note) for note in self.about.get("notes", [])]

    def set_symmetry(self, name: str | None) -> None:
        """Choose the point group of the next refinement."""
        from picksort.volumes.methods.symmetry import Symmetry

        self._facts.act("Set the symmetry", {setting("symmetry"): Symmetry.named(name or _NO_SYMMETRY).name})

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
        start = self.reference_file(reference)

        def with_own_name(text: str) -> str:
            """The user knows the reference by its name, and not as the project's copy."""
            return text.replace(str(start), reference["name"]) if reference else text

        with self._store.making("maps") as folder:
            try:
                result = refine(
                    particles, folder, reference=start, symmetry=symmetry, diameter=mask, progress=progress
                )
            except PicksortError as error:
                error.args = (with_own_name(str(error)),)
                raise
            figures = {
                name: value for name, value in result.figures().items() if name not in ("fsc", "iterations")
            }
            about = {
                "run": folder.name,
                "inputs": inputs,
                "reference": reference,
                "summary": result.summary(),
                "views_summary": result.views_summary(),
                "notes": [with_own_name(note) for note in result.notes],
            }
            self._facts.act("Refine", {setting("map"): figures | about})
