"""The picks of a project: the picker's, as the user corrected them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size, in_angstroms
from picksort.core.wording import counted
from picksort.io.image_set import ImageSet
from picksort.picking.flags import flag_notes, flag_sentence
from picksort.workbench.clean.ctfs import OK, Fitting
from picksort.workbench.images.headers import Headers
from picksort.workbench.images.library import Library
from picksort.workbench.inputs import Inputs, changed
from picksort.workbench.memo import Memo
from picksort.workbench.pick.marks import Marking
from picksort.workbench.pick.masks import Mask
from picksort.workbench.store.runs import IMPORTED
from picksort.workbench.store.store import Store
from picksort.workbench.wording import with_fields

if TYPE_CHECKING:
    from picksort.core.scoring import Curve
    from picksort.picking.methods.model import PickingModel

STEPS = 100
"""The threshold moves in steps of one over this, so that a histogram gives exact counts."""
_EDGES = np.arange(1, STEPS + 1) / STEPS
_UNKNOWN_DIAMETER = 12.0
_CURVE_POINTS = 400


def packed(picks: np.ndarray) -> bytes:
    """``(n, 3)`` ``x, y, score`` as the store keeps them."""
    return picks.astype("<f4").tobytes()


def _at_each_step(histogram: np.ndarray) -> list[int]:
    """How many picks count at each step of the threshold."""
    return histogram[::-1].cumsum()[::-1].tolist()


@dataclass(frozen=True)
class _Tally:
    """What one image adds to the counts."""

    histogram: np.ndarray
    """Of its scores, in ``STEPS + 1`` bins. The last holds the scores of 1."""
    marks: Counter[str]
    taught: Counter[str]
    """These two count the examples and junk that hold: the user's own, and those from classes."""


class Picking:
    """Reads picks. The setting ``picker`` describes the run that they come from: a model, or an imported file."""

    def __init__(self, store: Store, library: Library) -> None:
        self.store, self.library, self.headers = store, library, Headers(library)
        self._fitting, self._models, self._flipped = Fitting(store, library), Memo(0), Memo(0)
        self._tallies: dict[int, tuple[Hashable, _Tally]] = {}

    @property
    def picker(self) -> dict[str, Any]:
        """The ``run`` and, for a model, its settings and what it learnt from."""
        return self.store.facts.setting("picker", {})

    @property
    def run(self) -> str:
        """The name of the run, or ``""``."""
        return self.picker.get("run", "")

    @property
    def has_model(self) -> bool:
        """Whether further images can be picked."""
        return bool(run := self.run) and not run.startswith(IMPORTED)

    @property
    def is_trained_here(self) -> bool:
        """Whether the model was learnt from this project, and not imported."""
        return "examples" in self.picker

    @property
    def given_size(self) -> Size | None:
        """The user's diameter, as ``pick`` takes it."""
        angstroms = self.store.facts.setting("angstroms")
        return self.store.facts.setting("diameter") if angstroms is None else f"{angstroms:g}A"

    @property
    def diameter(self) -> float | None:
        """The diameter in force, in the pixels of the first image."""
        return self.diameter_in(self._first)

    @property
    def size(self) -> Size | None:
        """The diameter in force: the user's, or else the model's."""
        return self.given_size or self.diameter

    @property
    def margin(self) -> float | None:
        """The edge margin in diameters, if the user has set one."""
        return self.store.facts.setting("margin")

    @property
    def reach(self) -> float:
        """The diameter, or a small stand-in until that is known."""
        return self.diameter or _UNKNOWN_DIAMETER

    @property
    def threshold(self) -> float:
        """The least score of a pick that counts."""
        return self.store.facts.setting("threshold", 0.5)

    def pixel_size(self, image: int) -> float | None:
        """In Å: the user's, or else that of the image's file."""
        return self._fitting.optics.get("pixel_size") or self.headers.pixel_size(image)

    def diameter_in(self, image: int) -> float | None:
        """The diameter in one image's pixels. Like the picker, it follows the pixel size where that is known."""
        facts = self.store.facts
        pixels, angstroms = (
            facts.setting("diameter") or self.picker.get("diameter"),
            facts.setting("angstroms"),
        )
        if pixels and not angstroms:
            angstroms = pixels * (self._reference_pixel_size() or 0)
        if angstroms and (pixel_size := self.pixel_size(image)):
            pixels = angstroms / pixel_size
        return pixels and round(pixels, 1)

    def model(self) -> "PickingModel":
        """The present model. One from a file takes the user's diameter and margin, with no training."""
        if not self.has_model:
            raise PicksortError("There is no picker yet. Mark some examples and train one.")
        from picksort.picking.models import load_picker

        path = self.store.path("pickers", self.run).with_suffix(".safetensors")
        model = self._models.get(path, lambda: load_picker(path), lambda _: 1)
        if self.is_trained_here:
            is_in_angstroms = "size" in self.picker
            return model if is_in_angstroms else replace(model, pixel_size=self._reference_pixel_size())
        if self.given_size:
            model = replace(model, diameter=self.reach)
        margin = model.margin if self.margin is None else self.margin
        return replace(model, margin=margin, pixel_size=self._reference_pixel_size())

    def left_out(self) -> list[int]:
        """The images that the user has left out. Their picks and marks count nowhere."""
        return self._fitting.left_out()

    def in_use(self) -> list[int]:
        """The other images."""
        left_out = self.store.facts.images("excluded")
        return [image for image in self.library.entries if image not in left_out]

    def images_for(self, model: "PickingModel") -> ImageSet:
        """The images as a model takes them: phase-flipped by the project's CTFs, if it was trained so."""
        if not model.phase_flipped:
            return self.library.images()
        from picksort.picking.apply import PhaseFlipped

        def flipped() -> ImageSet:
            if not any(row["status"] == OK for row in self._fitting.rows().values()):
                raise PicksortError("This picker needs the images' CTFs. Fit or import them in Clean first.")
            fits = self._fitting.table()
            return PhaseFlipped.of(self.library.images(), fits[fits["status"] == OK])

        key = (
            self.library.revision,
            self.store.facts.revisions["setting"],
            self.store.results.revisions["ctf"],
        )
        return self._flipped.get(key, flipped, lambda _: 1)

    def pickable(self, phase_flipped: bool) -> list[int]:
        """The images that a model can pick now. For one that needs CTFs, the others wait for their fit."""
        if not phase_flipped:
            return list(self.library.entries)
        fitted = self.store.results.images("ctf", self._fitting.run)
        return [image for image in self.library.entries if image in fitted]

    def edited(self) -> set[int]:
        """The images that have marks or paint, or are fully annotated."""
        facts = self.store.facts
        return facts.images("mark") | facts.images("stroke") | facts.images("complete")

    def marking(self, image: int) -> Marking:
        """What the user did on an image."""
        facts = self.store.facts
        with facts.lock:
            strokes, complete = facts.on_image("stroke", image), facts.on_image("complete", image)
            diameter = self.diameter_in(image) or _UNKNOWN_DIAMETER
            return Marking(facts.on_image("mark", image), list(strokes.values()), bool(complete), diameter)

    def mask(self, image: int, run: str | None = None) -> Mask | None:
        """The picker's mask of an image, if it masked any of it."""
        data = self.store.results.get("mask", self.run if run is None else run, image)
        return Mask.unpacked(data) if data else None

    def raw(self, image: int, run: str | None = None, marking: Marking | None = None) -> np.ndarray:
        """``(n, 3)``: the ``x``, ``y`` and ``score`` of the picker's own picks, weak ones included.

        With the image's ``marking``, so are those where its mask was erased.
        """
        data = self.store.results.get("picks", self.run if run is None else run, image) or b""
        picks = np.frombuffer(data, "<f4").reshape(-1, 3).astype(float)
        picks = np.column_stack([picks[:, :2].round(2), picks[:, 2].round(6)])
        return np.concatenate([picks, self._uncovered(image, run, marking)]) if marking else picks

    def uncovered(self, image: int) -> np.ndarray:
        """``(n, 3)``: the picks that reach the threshold where the user has erased the picker's mask."""
        picks = self._uncovered(image, None, self.marking(image))
        return picks[picks[:, 2] >= self.threshold]

    def flags(self) -> dict[int, list[str]]:
        """Those that the picker raised, for each image in use that has any."""
        saved = self.store.results.of_run("flags", self.run)
        return {image: saved[image].decode().split() for image in self.in_use() if image in saved}

    def notes(self) -> list[str]:
        """What the picker assumed and doubts, of itself and of the images, as the command says it."""
        entries, picker = self.library.entries, self.picker
        flags = {entries[image].title: own for image, own in self.flags().items() if image in entries}
        return [*picker.get("notes", []), *picker.get("doubts", []), *flag_notes(flags, len(self.in_use()))]

    def shown(self, image: int) -> tuple[np.ndarray, np.ndarray]:
        """The ``(n, 2)`` places of an image's picks that reach the threshold: those standing, and those deleted."""
        marking = self.marking(image)
        picks = self._usable(image, marking)
        picks = picks[picks[:, 2] >= self.threshold]
        return marking.standing(picks)[:, :2], marking.deleted(picks)[:, :2]

    def overlay(self, image: int) -> dict[str, Any]:
        """All that is drawn over an image, and its count at each step of the threshold."""
        marking, is_left_out = self.marking(image), image in self.left_out()
        histogram = self.histograms([] if is_left_out else [image]).get(image, np.zeros(STEPS + 1, int))
        return {
            "picks": marking.standing(self._usable(image, marking)).T.tolist(),
            "deleted": self.shown(image)[1].tolist(),
            **{label: marking.places(label).tolist() for label in ("example", "junk")},
            "mask": (mask := self.mask(image)) and mask.drawn(),
            "flags": [flag_sentence(flag) for flag in self.flags().get(image, [])],
            "strokes": marking.strokes,
            "complete": marking.complete,
            "left_out": is_left_out,
            "diameter": self.diameter_in(image),
            "counts": _at_each_step(histogram),
        }

    def summary(self) -> dict[str, Any]:
        """Counts by image, the histogram of all scores, and the total at each step of the threshold."""
        facts, entries, in_use = self.store.facts, self.library.entries, self.in_use()
        histograms, first = self.histograms(in_use), round(self.threshold * STEPS)
        histogram = sum(histograms.values(), np.zeros(STEPS + 1, int))
        marked = facts.images("mark") | facts.images("taught")
        tallies = self._tallied(image for image in in_use if image in marked)
        marks = sum((own.marks for own in tallies.values()), Counter[str]())
        problems = self.store.results.of_run("problem", self.run)
        return {
            "histogram": histogram.tolist(),
            "totals": _at_each_step(histogram),
            "counts": {image: int(own[first:].sum()) for image, own in histograms.items()},
            "marked": [image for image, own in tallies.items() if own.marks.total()],
            "complete": sorted(facts.images("complete").intersection(in_use)),
            "left_out": self.left_out(),
            "flags": self.flags(),
            "problems": {
                image: with_fields(reason.decode()) for image, reason in problems.items() if image in entries
            },
            "examples": marks["example"],
            "junk": marks["junk"],
            "taught": sum((own.taught for own in tallies.values()), Counter[str]()),
            "waiting": len(self.waiting()),
        }

    def histograms(self, images: Iterable[int] | None = None) -> dict[int, np.ndarray]:
        """The scores of each of some images that is picked or marked; by default, of those in use."""
        known = self.store.results.images("picks", self.run) | self.edited()
        chosen = (image for image in (self.in_use() if images is None else images) if image in known)
        return {image: own.histogram for image, own in self._tallied(chosen).items()}

    def described(self) -> str:
        """What another picker, or imported picks, would replace."""
        summary = self.summary()
        picks = counted(sum(summary["counts"].values()) - summary["examples"], "pick")
        what = f"the picker and its {picks}" if self.has_model else f"the {picks} from a file"
        return f"{what}, on {counted(len(summary['counts']), 'image')}"

    def waiting(self) -> list[int]:
        """The images that the model has yet to pick. None do while its other picks are out of date."""
        picker, results = self.picker, self.store.results
        if not self.has_model or changed(picker.get("applied", {}), self.inputs(picker)):
            return []
        done = results.images("picks", self.run) | results.images("problem", self.run)
        return [image for image in self.pickable(picker.get("phase_flipped", False)) if image not in done]

    def table(self, images: list[int] | None = None) -> pd.DataFrame:
        """The picks that count: corrected, at or above the threshold, and by default on the images in use."""
        run, threshold, edited, found = self.run, self.threshold, self.edited(), {}
        for image in self.histograms() if images is None else images:
            marking = self.marking(image) if image in edited else None
            picks = marking.corrected(self.raw(image, run, marking)) if marking else self.raw(image, run)
            found[image] = picks[picks[:, 2] >= threshold]
        x, y, score = np.concatenate([np.empty((0, 3)), *found.values()]).T
        numbers = np.repeat(list(found), [len(picks) for picks in found.values()])
        return self.library.table(numbers).assign(x=x, y=y, score=score)

    def inputs(self, picker: Mapping[str, Any]) -> Inputs:
        """What a picker's own picks depend on, besides the model and the images."""
        is_imported = "examples" not in picker
        size = self.given_size if is_imported else picker.get("size")
        inputs: dict[str, object] = {"diameter": size, "margin": self.margin} if is_imported else {}
        follows = in_angstroms(size) if size else is_imported and picker.get("pixel_size")
        if follows or picker.get("phase_flipped"):
            inputs["pixel_size"] = self._fitting.optics.get("pixel_size")
        if picker.get("phase_flipped"):
            inputs["ctfs"] = self._fitting.run
        return inputs

    def as_inputs(self) -> Inputs:
        """The picks that count and their images, as inputs of a result that is made from ``table``."""
        facts, entries = self.store.facts, self.library.entries
        with facts.lock:
            picked, edited = self.store.results.images("picks", self.run), self.edited() & entries.keys()
            edits = [
                sorted(fact for fact in facts.of_kind(kind).items() if fact[0][0] in entries)
                for kind in ("mark", "stroke", "complete")
            ]
            images, left_out = sorted(entries.keys() & (picked | edited)), self.left_out()
            how = self.run, self.picker.get("applied"), self.threshold, self.reach if edited else None
        return {"picks": (how, images, edits), "images": self.library.editions(images), "left_out": left_out}

    def curve(self) -> "tuple[Curve, list[int]] | None":
        """The picker's own picks against the marks of the fully annotated images, and those images."""
        tested = self.store.results.images("picks", self.run) & self.store.facts.images("complete")
        if not (images := sorted(tested.intersection(self.in_use()))):
            return None
        from picksort.core.scoring import score_picks

        picks, truth = [], []
        for image in images:  # Places are in diameters, as each image may have its own scale.
            marking = self.marking(image)
            own = marking.unpainted(self._usable(image, marking)) / (marking.diameter, marking.diameter, 1)
            picks.append(pd.DataFrame(own, columns=["x", "y", "score"]).assign(image=image))
            examples = marking.places("example") / marking.diameter
            truth.append(pd.DataFrame(examples, columns=["x", "y"]).assign(image=image))
        return score_picks(pd.concat(picks), pd.concat(truth), 1.0), images

    def curve_figures(self) -> dict[str, Any]:
        """The precision-recall curve, and the figures at each step of the threshold. Empty if there is none."""
        if (found := self.curve()) is None or not found[0].truth_count:
            return {}
        curve, images = found
        table = curve.table()
        return {
            "images": len(images),
            "truth": curve.truth_count,
            "seen": bool(set(images) & set(self.picker.get("learnt_from", ()))),
            "average_precision": curve.average_precision,
            "line": table[["recall", "precision"]][:: 1 + len(table) // _CURVE_POINTS].to_numpy().tolist(),
            "steps": [curve.at(step / STEPS) for step in range(STEPS + 1)],
        }

    @property
    def _first(self) -> int:
        return next(iter(self.library.entries), 0)

    def _reference_pixel_size(self) -> float | None:
        """That of the pixels in which the diameter is known: the training image's, or else the first image's.

        A corrected pixel size holds for those too, so it leaves the diameter as many pixels wide. A model from a
        file was trained elsewhere, and keeps its own.
        """
        own = self.picker.get("pixel_size")
        if self.is_trained_here:
            return self._fitting.optics.get("pixel_size") or own
        return own if own and not self.given_size else self.pixel_size(self._first)

    def _uncovered(self, image: int, run: str | None, marking: Marking) -> np.ndarray:
        mask = self.mask(image, run) if marking.strokes else None
        return marking.uncovered(np.reshape(mask.hidden if mask else [], (-1, 3)))

    def _usable(self, image: int, marking: Marking) -> np.ndarray:
        picks = self.raw(image, marking=marking)
        return picks[:0] if image in self.left_out() else picks

    def _tallied(self, images: Iterable[int]) -> dict[int, _Tally]:
        facts, results, run = self.store.facts, self.store.results, self.run
        marked, found = self.edited() | facts.images("taught"), {}
        sizes = self.given_size, self._fitting.optics.get("pixel_size")
        for image in images:
            scale = image in marked and (sizes, self.library.entries.get(image))
            key = run, scale, facts.image_revisions[image], results.image_revisions[image]
            if (cached := self._tallies.get(image)) is None or cached[0] != key:
                cached = self._tallies[image] = key, self._tally(image, run, image in marked)
            found[image] = cached[1]
        return found

    def _tally(self, image: int, run: str, is_marked: bool) -> _Tally:
        marking = self.marking(image) if is_marked else None
        picks, marks, taught = self.raw(image, run, marking), Counter[str](), Counter[str]()
        if marking:
            picks = marking.corrected(picks)
            marks.update(marking.marks[key] for key in marking.keys("example", "junk"))
            taught.update(marking.unopposed(self.store.facts.on_image("taught", image)).values())
        bins = np.bincount(np.searchsorted(_EDGES, picks[:, 2], "right"), minlength=STEPS + 1)
        return _Tally(bins, marks, taught)
