"""The picks of a project: the picker's, as the user corrected them."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size
from picksort.io.image_set import ImageSet
from picksort.workbench.clean.ctfs import OK, Fitting
from picksort.workbench.images.library import Library
from picksort.workbench.inputs import Inputs
from picksort.workbench.memo import Memo
from picksort.workbench.pick.marks import Marking
from picksort.workbench.store.runs import IMPORTED
from picksort.workbench.store.store import Store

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


class Picking:
    """Reads picks. The setting ``picker`` describes the run that they come from: a model, or an imported file."""

    def __init__(self, store: Store, library: Library) -> None:
        self.store, self.library = store, library
        self._fitting, self._models, self._flipped = Fitting(store, library), Memo(0), Memo(0)
        self._histograms: dict[int, tuple[Hashable, np.ndarray]] = {}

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
    def diameter(self) -> float | None:
        """In pixels; if it was given in Å, in those of the first image."""
        return self.store.facts.setting("diameter")

    @property
    def size(self) -> Size | None:
        """The diameter as ``pick`` takes it. In Å, it follows each image's pixel size."""
        angstroms = self.store.facts.setting("angstroms")
        return self.diameter if angstroms is None else f"{angstroms:g}A"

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

    def model(self, run: str | None = None) -> "PickingModel":
        """The model of a run; by default, of the present one."""
        if run is None and not self.has_model:
            raise PicksortError("There is no picker yet. Mark some examples and train one.")
        from picksort.picking.models import load_picker

        path = self.store.path("pickers", run or self.run).with_suffix(".safetensors")
        return self._models.get(path, lambda: load_picker(path), lambda _: 1)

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

    def marking(self, image: int) -> Marking:
        """What the user did on an image."""
        facts = self.store.facts
        with facts.lock:
            strokes, complete = facts.on_image("stroke", image), facts.on_image("complete", image)
            return Marking(facts.on_image("mark", image), list(strokes.values()), bool(complete))

    def raw(self, image: int, run: str | None = None) -> np.ndarray:
        """``(n, 3)``: the ``x``, ``y`` and ``score`` of the picker's own picks, weak ones included."""
        data = self.store.results.get("picks", self.run if run is None else run, image) or b""
        picks = np.frombuffer(data, "<f4").reshape(-1, 3).astype(float)
        return np.column_stack([picks[:, :2].round(2), picks[:, 2].round(6)])

    def overlay(self, image: int) -> dict[str, Any]:
        """All that is drawn over an image."""
        marking = self.marking(image)
        picks = marking.standing(self.raw(image), self.reach)
        marks = {label: marking.places(label).tolist() for label in ("example", "junk")}
        return {"picks": picks.T.tolist(), **marks, "strokes": marking.strokes, "complete": marking.complete}

    def summary(self) -> dict[str, Any]:
        """Counts by image, and the histogram of all scores, whose last bin holds the scores of 1."""
        facts, run, entries = self.store.facts, self.run, self.library.entries
        marks = facts.of_kind("mark")
        histograms = self.histograms()
        first = round(self.threshold * STEPS)
        own = Counter(label for (image, _), label in marks.items() if image in entries)
        problems = self.store.results.of_run("problem", run)
        return {
            "histogram": sum(histograms.values(), np.zeros(STEPS + 1, int)).tolist(),
            "counts": {image: int(histogram[first:].sum()) for image, histogram in histograms.items()},
            "marked": sorted({image for (image, _), label in marks.items() if label != "removed"}),
            "complete": [image for image, _ in facts.of_kind("complete")],
            "problems": {image: reason.decode() for image, reason in problems.items() if image in entries},
            "examples": own["example"],
            "junk": own["junk"],
            "taught": Counter(facts.of_kind("taught").values()),
            "waiting": len(self.waiting()),
        }

    def histograms(self) -> dict[int, np.ndarray]:
        """The scores of each image that is picked or marked, in ``STEPS + 1`` bins."""
        facts, results, run, diameter = self.store.facts, self.store.results, self.run, self.reach
        picked, edited = results.images("picks", run), self._edited()
        found = {}
        for image in (image for image in self.library.entries if image in picked or image in edited):
            key = (
                run,
                image in edited and diameter,
                facts.image_revisions[image],
                results.image_revisions[image],
            )
            if (cached := self._histograms.get(image)) is None or cached[0] != key:
                picks = self.raw(image, run)
                scores = (self.marking(image).corrected(picks, diameter) if image in edited else picks)[:, 2]
                bins = np.bincount(np.searchsorted(_EDGES, scores, "right"), minlength=STEPS + 1)
                cached = self._histograms[image] = key, bins
            found[image] = cached[1]
        return found

    def waiting(self) -> list[int]:
        """The images that the model has yet to pick."""
        if not self.has_model:
            return []
        done = self.store.results.images("picks", self.run) | self.store.results.images("problem", self.run)
        return [
            image for image in self.pickable(self.picker.get("phase_flipped", False)) if image not in done
        ]

    def table(self, images: list[int] | None = None) -> pd.DataFrame:
        """The picks that count: corrected, and at or above the threshold."""
        run, diameter, threshold, found = self.run, self.reach, self.threshold, {}
        for image in self.histograms() if images is None else images:
            picks = self.marking(image).corrected(self.raw(image, run), diameter)
            found[image] = picks[picks[:, 2] >= threshold]
        x, y, score = np.concatenate([np.empty((0, 3)), *found.values()]).T
        numbers = np.repeat(list(found), [len(picks) for picks in found.values()])
        return self.library.table(numbers).assign(x=x, y=y, score=score)

    def inputs(self, picker: Mapping[str, Any]) -> Inputs:
        """What a picker's own picks depend on, besides the model and the images."""
        inputs: dict[str, object] = {}
        if "size" in picker or picker.get("phase_flipped"):
            inputs["pixel_size"] = self._fitting.optics.get("pixel_size")
        if picker.get("phase_flipped"):
            inputs["ctfs"] = self._fitting.run
        return inputs

    def as_inputs(self) -> Inputs:
        """The picks that count and their images, as inputs of a result that is made from ``table``."""
        facts, entries = self.store.facts, self.library.entries
        with facts.lock:
            picked, edited = self.store.results.images("picks", self.run), self._edited() & entries.keys()
            edits = [
                sorted(fact for fact in facts.of_kind(kind).items() if fact[0][0] in entries)
                for kind in ("mark", "stroke", "complete")
            ]
            images = sorted(entries.keys() & (picked | edited))
            how = self.run, self.picker.get("applied"), self.threshold, self.reach if edited else None
        return {"picks": (how, images, edits), "images": self.library.editions(images)}

    def curve(self) -> "tuple[Curve, list[int]] | None":
        """The picker's own picks against the marks of the fully annotated images, and those images."""
        picked = self.store.results.images("picks", self.run) & self.library.entries.keys()
        images = [image for image, _ in self.store.facts.of_kind("complete") if image in picked]
        if not images:
            return None
        from picksort.core.scoring import score_picks

        picks, truth = [], []
        for image, marking in ((image, self.marking(image)) for image in images):
            own = pd.DataFrame(marking.unpainted(self.raw(image)), columns=["x", "y", "score"])
            picks.append(own.assign(image=image))
            truth.append(pd.DataFrame(marking.places("example"), columns=["x", "y"]).assign(image=image))
        return score_picks(pd.concat(picks), pd.concat(truth), self.reach), images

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

    def _edited(self) -> set[int]:
        facts = self.store.facts
        return facts.images("mark") | facts.images("stroke") | facts.images("complete")
