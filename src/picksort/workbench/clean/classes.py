"""The cleaning step: rounds of 2D classes, the user's verdict on each class, and teaching the picker from it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.io.resolver import resolve_names
from picksort.io.stack_folder import STACKS
from picksort.particles.keep import KeepResult, keep
from picksort.particles.particles import Particles
from picksort.workbench.clean.ctfs import Fitting
from picksort.workbench.inputs import Inputs, fingerprints
from picksort.workbench.memo import Memo
from picksort.workbench.pick.marks import place_key
from picksort.workbench.pick.picker import Taught, Training
from picksort.workbench.pick.picks import Picking
from picksort.workbench.store.facts import setting
from picksort.workbench.wording import with_fields

if TYPE_CHECKING:
    from picksort.workbench.clean.rounds import Round


class Cleaning:
    """The setting ``clean`` describes the particles that were cut out, and lists the ``rounds`` made of them."""

    def __init__(self, picking: Picking, fitting: Fitting, training: Training) -> None:
        self._picking, self._fitting, self._training = picking, fitting, training
        self._store, self._facts, self._library = picking.store, picking.store.facts, picking.library
        self._rounds = Memo(2)

    @property
    def about(self) -> dict[str, Any]:
        """The run of the ``stacks``, their ``box``, ``size`` and ``mask``, and the ``rounds``.

        With ``trims``, classes that the user did not judge lose their poor members. Without, they are kept whole.
        """
        return self._facts.setting("clean", {})

    def round(self, run: str | None = None) -> "Round":
        """A round by its run; by default the last."""
        from picksort.workbench.clean.rounds import Round

        rounds = self.about.get("rounds", [])
        if not rounds or run not in (None, *rounds):
            raise PicksortError("These classes have been replaced." if rounds else "Make 2D classes first.")
        folder = self._store.path("rounds", run or rounds[-1])
        return self._rounds.get(folder, lambda: Round(folder), lambda _: 1)

    def kept(self, run: str | None = None) -> list[int]:
        """The classes kept in a round: as the user said, or else as their quality suggests."""
        found, said = self.round(run), self._verdicts(run)
        rows = zip(found.table["class"], found.table["auto"], found.table["particles"], strict=True)
        return [number for number, good, size in rows if size and said.get(number, good)]

    def inputs(self) -> Inputs:
        """What particles would be cut out from now."""
        fitting, entries = self._fitting, self._library.entries
        return {
            **self._picking.as_inputs(),
            **fitting.inputs(fitting.optics),
            "diameter": self._picking.size,
            "ctfs": (fitting.run, sorted(self._store.results.images("ctf", fitting.run) & entries.keys())),
            "left_out": sorted(self._facts.images("excluded") & entries.keys()),
        }

    def review(self) -> dict[str, Any]:
        """The last round's classes, how many particles are kept, and the notes on cutting them out."""
        if not self.about:
            return {}
        found = self.round()
        table = found.table[found.table["particles"] > 0]
        classes = table.assign(kept=table["class"].isin(self.kept())).replace([np.inf, np.nan], None)
        return {
            "run": found.folder.name,
            "classes": classes.to_dict("records"),
            "kept": self.kept_count(),
            "notes": [with_fields(note) for note in self.about.get("notes", [])],
        }

    def decide(self, run: str, numbers: Iterable[int], keep: bool | None) -> None:
        """Keep or reject classes, or with None leave them to their quality."""
        self.round(run)
        title = {True: "Keep classes", False: "Reject classes", None: "Choose classes automatically"}[keep]
        self._facts.act(title, {("verdict", 0, f"{run}:{number}"): keep for number in numbers})

    def classify(self, count: int | None, size: int, progress: Progress = silent) -> None:
        """Cut out the picks at ``size`` pixels, and make a first round of ``count`` classes."""
        progress("Starting", 0, 1)
        from picksort.particles.extract import extract

        if not self._picking.diameter:
            raise PicksortError("Set the particles' diameter in Pick first.")
        if self._fitting.is_ours:
            self._fitting.fit(progress)
        with self._facts.lock:
            inputs, diameter, optics = fingerprints(self.inputs()), self._picking.size, self._fitting.optics
            images, ctf = self._library.images(), self._fitting.table() if self._fitting.run else None
        picks = self._picking.table(self._fitting.usable())
        if picks.empty:
            raise PicksortError(
                "There are no picks on the micrographs in use. Pick first, or bring in picks."
            )
        with self._store.making("stacks") as stacks:
            cut = extract(
                picks,
                out=stacks,
                diameter=diameter,
                images=images,
                ctf=ctf,
                rescale=size,
                progress=progress,
                **optics,
            )
            about = {"stacks": stacks.name, "inputs": inputs, "box": cut.box, "size": cut.size, "trims": True}
            self._add_round(
                cut.particles, count, about | {"count": count, "notes": cut.notes, "rounds": []}, progress
            )

    def classify_kept(self, count: int | None, progress: Progress = silent) -> None:
        """Make another round, of the particles kept in the last."""
        progress("Starting", 0, 1)
        self._add_round(self.kept_particles(), count, self.about, progress)

    def write_kept(self, out: Path) -> Path:
        """Write the kept particles as a STAR file, for an export that puts a copy of their stacks beside it."""
        self._keep(out=out)
        (out.parent / STACKS).unlink(missing_ok=True)
        return out

    def kept_particles(self) -> Particles:
        """The kept particles of the last round."""
        return self._keep().particles

    def kept_count(self) -> int:
        """How many particles are kept."""
        return int(self.round().members.choose(*self._choice())[1].sum()) if self.about else 0

    def decision(self) -> object:
        """The kept particles, as the input of a result."""
        if not self.about:
            return None
        return self.round().folder.name, self.kept(), *sorted({*self.kept()} - {*self._choice()[0]})

    def retrain(self, progress: Progress = silent) -> None:
        """Train the picker on the kept particles, with the user's rejected classes as junk, and pick again."""
        progress("Starting", 0, 1)
        self._training.train(self._picking.picker.get("method", "net"), progress, self._lesson())
        self._training.pick_rest(progress)

    def _lesson(self) -> Taught:
        from picksort.particles.examples import some_images

        *earlier, last = (
            pd.DataFrame(self._keep(run, examples=True).examples) for run in self.about["rounds"]
        )
        table = pd.concat([last, *(rows[rows["label"] == "junk"] for rows in earlier)])
        names = resolve_names(table["image"].unique(), None, self._library.images().names)
        table = table.assign(number=self._library.numbers(table.assign(image=table["image"].map(names))))
        rows = some_images(table[table["number"] > 0])[["number", "x", "y", "label"]].itertuples(index=False)
        return {(int(number), place_key(x, y)): label or "example" for number, x, y, label in rows}

    def _verdicts(self, run: str | None) -> dict[int, bool]:
        found, said = self.round(run), self._facts.on_image("verdict", 0)
        keys = {number: f"{found.folder.name}:{number}" for number in found.table["class"]}
        return {number: said[key] for number, key in keys.items() if key in said}

    def _choice(self, run: str | None = None) -> tuple[list[int], bool, list[int]]:
        """The ``classes``, ``auto`` and ``junk`` of ``keep``. Unjudged classes are left to it."""
        said, auto = self._verdicts(run), self.about.get("trims", False)
        whole = [number for number in self.kept(run) if number in said or not auto]
        return whole, auto, [number for number, kept in said.items() if not kept]

    def _keep(self, run: str | None = None, out: Path | None = None, examples: bool = False) -> KeepResult:
        if not self.kept(run):
            raise PicksortError("No class is kept. Click the good ones first.")
        whole, auto, junk = self._choice(run)
        return keep(self.round(run).folder, whole, out, auto=auto, junk=junk, examples=examples)

    def _add_round(
        self, particles: Particles, count: int | None, about: dict[str, Any], progress: Progress
    ) -> None:
        from picksort.particles.classes import classes

        with self._store.making("rounds") as folder:
            found = classes(particles, count, folder, diameter=about.get("mask"), progress=progress)
            about = about | {"mask": found.diameter_px, "rounds": [*about["rounds"], folder.name]}
            self._facts.act("Make 2D classes", {setting("clean"): about})
