"""The cleaning step: rounds of 2D classes, the user's verdict on each class, and teaching the picker from it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.wording import counted
from picksort.io.outputs import Outputs
from picksort.io.resolver import resolve_column
from picksort.io.stack_folder import STACKS
from picksort.particles.particles import Particles
from picksort.workbench.clean.ctfs import Fitting
from picksort.workbench.clean.decision import Decision
from picksort.workbench.clean.next_round import NextRound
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
        self._rounds, self._left_out = Memo(2), Memo(2)
        self.next_round = NextRound(picking, fitting)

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

    def decision(self, run: str | None = None) -> Decision:
        """What is kept of a round now; by default of the last."""
        found, said = self.round(run), self._facts.on_image("verdict", 0)
        keys = {number: f"{found.folder.name}:{number}" for number in found.table["class"]}
        verdicts = {number: said[key] for number, key in keys.items() if key in said}
        return Decision(found, verdicts, self.about.get("trims", False), self._on_left_out(found))

    def kept(self) -> list[int]:
        """The classes kept in the last round."""
        return self.decision().classes

    def kept_count(self) -> int:
        """How many particles are kept."""
        return int(self.decision().kept.sum()) if self.about else 0

    def kept_particles(self) -> Particles:
        """The kept particles of the last round. Damaged stacks are refused."""
        decision = self.decision()
        self._store.path("stacks", self.about["stacks"])
        return decision.particles()

    def write_kept(self, out: Path) -> Path:
        """Write the kept particles as a STAR file, for an export that puts a copy of their stacks beside it."""
        with Outputs() as outputs:
            self.kept_particles().write(out, outputs)
        (out.parent / STACKS).unlink(missing_ok=True)
        return out

    def inputs(self) -> Inputs:
        """What particles would be cut out from now."""
        fitting, entries = self._fitting, self._library.entries
        return {
            **self._picking.as_inputs(),
            **fitting.inputs(fitting.optics),
            "diameter": self._picking.size,
            "ctfs": (fitting.run, sorted(self._store.results.images("ctf", fitting.run) & entries.keys())),
            "left_out": fitting.left_out(),
        }

    def kept_inputs(self) -> Inputs:
        """The kept particles, as the input of a result."""
        if not self.about:
            return {"kept": None}
        decision = self.decision()
        return {"kept": (decision.round.folder.name, np.packbits(decision.kept).tobytes())}

    def notes(self) -> list[str]:
        """On cutting the particles out, on the last round, and on those dropped that no verdict accounts for."""
        if not (about := self.about):
            return []
        decision = self.decision()
        notes = [with_fields(note) for note in (*about.get("notes", ()), *about.get("round_notes", ()))]
        made = len(decision.round.table)
        if empty := made - len(decision.round.filled):
            notes.append(f"{empty:,} of the {made:,} classes came out empty.")
        if dropped := int(decision.left_out.sum()):
            notes.append(
                f"Dropped {counted(dropped, 'particle')} on micrographs that you have left out since."
            )
        if trimmed := int(decision.sizes[decision.classes].sum() - decision.kept.sum()):
            notes.append(f"Dropped {counted(trimmed, 'poor member')} of the suggested classes.")
        return notes

    def review(self) -> dict[str, Any]:
        """The last round's classes, how many of their ``particles`` are ``kept``, and the notes."""
        if not self.about:
            return {}
        decision = self.decision()
        table, sizes = decision.round.filled, decision.sizes
        table = table.assign(particles=table["class"].map(sizes), kept=table["class"].isin(decision.classes))
        return {
            "run": decision.round.folder.name,
            "classes": table.replace([np.inf, np.nan], None).to_dict("records"),
            "kept_classes": len(decision.classes),
            "particles": int(sizes.sum()),
            "kept": int(decision.kept.sum()),
            "notes": self.notes(),
        }

    def decide(self, run: str, numbers: Iterable[int], keep: bool | None) -> None:
        """Keep or reject classes of the last round, or with None leave them to their quality."""
        title = {True: "Keep classes", False: "Reject classes", None: "Choose classes automatically"}[keep]
        with self._facts.lock:
            if run != (last := self.round()).folder.name:
                raise PicksortError("These classes have been replaced.")
            self._facts.act(
                title, {("verdict", 0, f"{run}:{own}"): keep for own in last.members.checked(numbers)}
            )

    def classify(self, count: int | None, size: int, progress: Progress = silent) -> None:
        """Cut out the picks at ``size`` pixels, and make a first round of ``count`` classes."""
        progress("Starting", 0, 1)
        if not self._picking.diameter:
            raise PicksortError("Set the particles' diameter in Pick first.")
        with self._holding_classes():
            if self._fitting.is_ours:
                self._fitting.fit(progress)
            with self._store.making("stacks") as stacks:
                particles, about = self._cut_out(stacks, size, progress)
                self._add_round(particles, count, about | {"count": count, "rounds": []}, progress)

    def classify_kept(self, count: int | None, progress: Progress = silent) -> None:
        """Make another round, of the particles kept in the last."""
        progress("Starting", 0, 1)
        with self._holding_classes():
            with self._facts.lock:
                about, particles = self.about, self.kept_particles()
                if self.decision().left_out.any():
                    # Using those micrographs again would not bring their particles into this round.
                    about["inputs"] = about.get("inputs", {}) | {"left_out": ""}
            self._add_round(particles, count, about, progress)

    def retrain(self, progress: Progress = silent) -> None:
        """Train the picker on the kept particles, with the user's rejected classes as junk, and pick again."""
        progress("Starting", 0, 1)
        from picksort.picking.train import DEFAULT_METHOD

        self._training.train(self._picking.picker.get("method", DEFAULT_METHOD), progress, self._lesson())
        self._training.pick_rest(progress)

    def _holding_classes(self) -> AbstractContextManager[None]:
        reason = "The classes cannot change while a round is running. Wait for it, or stop it first."
        return self._facts.holding({"clean", "verdict"}, reason)

    def _cut_out(self, folder: Path, size: int, progress: Progress) -> tuple[Particles, dict[str, Any]]:
        from picksort.particles.extract import extract

        fitting = self._fitting
        with self._facts.lock:
            optics, diameter, notes = fitting.optics_of_fits, self._picking.size, fitting.notes()
            inputs = fingerprints({**self.inputs(), **fitting.inputs(optics)})
            picks, fits = self._picking.table(fitting.usable()), fitting.table() if fitting.run else None
            contrast = self._picking.model().contrast if self._picking.has_model else None
        if picks.empty:
            raise PicksortError(" ".join(["There are no picks on the micrographs in use.", *notes]))
        cut = extract(
            picks,
            out=folder,
            diameter=diameter,
            images=replace(self._library.images(), pixel_size=None),
            ctf=None if fits is None else fits[fits["image"].isin(picks["image"])],
            rescale=size,
            contrast=contrast or "auto",
            progress=progress,
            **optics,
        )
        about = {"stacks": folder.name, "inputs": inputs, "box": cut.box, "size": cut.size}
        return cut.particles, about | {"notes": [*notes, *cut.notes]}

    def _add_round(
        self, particles: Particles, count: int | None, about: dict[str, Any], progress: Progress
    ) -> None:
        from picksort.particles.classes import classes

        with self._store.making("rounds") as folder:
            found = classes(particles, count, folder, diameter=about.get("mask"), progress=progress)
            rounds = [*about["rounds"], folder.name]
            made = {"mask": found.diameter_px, "rounds": rounds, "round_notes": found.notes, "trims": True}
            self._facts.act("Make 2D classes", {setting("clean"): about | made})

    def _on_left_out(self, found: "Round") -> np.ndarray:
        """Whether each particle of a round is on a micrograph that is left out, even if its file has gone since."""
        library, excluded = self._library, frozenset(self._facts.images("excluded"))
        if not excluded:
            return np.zeros(len(found.particles), bool)

        def find() -> np.ndarray:
            gone = [str(library.folder / name) for name in library.missing(excluded)]
            unwanted = [*library.images(excluded & library.entries.keys()).names, *gone]
            return found.micrographs([*library.images().names, *gone]).isin(unwanted).to_numpy()

        return self._left_out.get((found.folder, library.revision, excluded), find, lambda _: 1)

    def _lesson(self) -> Taught:
        from picksort.particles.examples import some_images

        with self._facts.lock:
            last, left_out = self.decision(), self._fitting.left_out()
            earlier = [self.decision(run) for run in self.about["rounds"][:-1]]
        last.require_some()
        junk = (own.examples().query("label == 'junk'") for own in earlier if own.junk)
        table = pd.concat([last.examples(), *junk])
        table["image"] = resolve_column(table["image"], None, self._library.images().names).to_numpy()
        table["number"] = self._library.numbers(table)
        table = some_images(table[~table["number"].isin([0, *left_out])])
        rows = table[["number", "x", "y", "label"]].itertuples(index=False)
        return {(int(number), place_key(x, y)): label or "example" for number, x, y, label in rows}
