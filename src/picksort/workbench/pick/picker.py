"""Training a project's picker, and picking the images that it has not seen."""

from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.cores import core_count
from picksort.core.errors import NoUsableImageError, PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size, in_angstroms
from picksort.execution.runner import Runner
from picksort.io.outputs import output
from picksort.workbench.inputs import Inputs, changed, fingerprints
from picksort.workbench.pick.marks import REACH, near, painted, places
from picksort.workbench.pick.picks import Picking, packed
from picksort.workbench.store.facts import Changes, setting
from picksort.workbench.store.runs import new_run

if TYPE_CHECKING:
    from picksort.picking.methods.model import PickingModel

ENOUGH_ELSEWHERE = 10
"""With this many examples on other images, fully annotated ones are kept out of training, to be a fair test."""

Taught = dict[tuple[int, str], str]
"""``example`` or ``junk`` by image and place, from a decision on classes."""


class Training:
    """Keeps one promise: in the end every image is picked by the present model, those in view first."""

    def __init__(self, picking: Picking) -> None:
        self._picking, self._store, self._library = picking, picking.store, picking.library
        self.focus = 0
        """The image that the user is looking at."""
        self.paused = False
        """Whether picking was stopped, or failed, and waits to be asked again."""

    def examples(self, taught: Taught | None = None) -> pd.DataFrame:
        """What a picker would learn from now, as a table of examples."""
        facts, rows = self._store.facts, []
        by_image: dict[int, dict[str, str]] = defaultdict(dict)
        for (image, key), label in (facts.of_kind("taught") if taught is None else taught).items():
            by_image[image][key] = label
        for image in sorted((facts.images("mark") | by_image.keys()) & self._library.entries.keys()):
            marking, xy = self._picking.marking(image), places(by_image[image])
            overruled = near(xy, places(marking.marks), REACH * self._picking.reach) | painted(
                xy, marking.strokes
            )
            given = [(place, label) for label in ("example", "junk") for place in marking.places(label)]
            decided = zip(xy, by_image[image].values(), overruled | marking.complete, strict=True)
            given += [(place, label) for place, label, dropped in decided if not dropped]
            rows += [
                (image, *place, "junk" if label == "junk" else "", marking.complete) for place, label in given
            ]
        table = pd.DataFrame(rows, columns=["number", "x", "y", "label", "complete"]).astype(
            {"complete": bool}
        )
        if (~table["complete"] & (table["label"] == "")).sum() >= ENOUGH_ELSEWHERE:
            table = table[~table["complete"]].reset_index(drop=True)
        return self._library.table(table["number"]).join(table[["x", "y", "label"]])

    def inputs(self) -> Inputs:
        """What a picker would be trained from now."""
        return self._inputs(self.examples(), self._picking.size)

    def train(self, method: str, progress: Progress = silent, taught: Taught | None = None) -> None:
        """Learn from the marks, or from the diameter alone, and make that the project's picker.

        ``taught`` replaces what earlier decisions on classes have taught.
        """
        progress("Starting", 0, 1)
        with self._store.facts.lock:
            examples, size, margin = self.examples(taught), self._picking.size, self._picking.margin
            inputs = self._inputs(examples, size)
        if examples.empty and size is None:
            raise PicksortError("Click about 20 examples first, or set the diameter to pick without any.")
        from picksort.picking.train import Settings, train

        runner = Runner(self._library.images(), progress)
        settings = Settings(diameter=size, method=method, margin=margin)
        model = train(runner, None if examples.empty else examples, settings).model
        progress("Saving", 0, 1)
        changes: Changes = {}
        if taught is not None:
            lesson = dict.fromkeys(self._store.facts.of_kind("taught")) | taught
            changes = {("taught", image, key): label for (image, key), label in lesson.items()}
        about = {
            "examples": int((examples["label"] == "").sum()),
            "junk": int((examples["label"] == "junk").sum()),
            "learnt_from": sorted(set(self._library.numbers(examples))),
            "inputs": fingerprints({**inputs, "diameter": size or round(model.diameter, 1)}),
        }
        self._adopt("Train the picker", model, size, about, changes)

    def import_picker(self, path: Path) -> "PickingModel":
        """Make a saved model the project's picker. It is tried on two images, so that a misfit is refused."""
        from picksort.picking.apply import PickImage
        from picksort.picking.models import load_picker
        from picksort.picking.train import Settings, train

        saved, size = load_picker(path), self._picking.size
        runner = Runner(self._picking.images_for(saved))
        model = train(runner, None, Settings(diameter=size, margin=self._picking.margin), saved).model
        list(islice(runner.map(PickImage(model, size), "Picking"), 2))
        self._adopt("Import a picker", model, size, {}, {})
        return model

    def _adopt(
        self, title: str, model: "PickingModel", size: Size | None, about: dict[str, Any], changes: Changes
    ) -> None:
        """Save a model, and make it the project's picker in one step with some other changes."""
        from picksort.picking.models import write_picker

        run, before = new_run(), self._picking.run
        with output(self._store.path("pickers", run).with_suffix(".safetensors")) as path:
            write_picker(model, path)
        own = {name: getattr(model, name) for name in ("method", "diameter", "margin", "phase_flipped")}
        if size is not None and in_angstroms(size):
            own["size"] = size
        own["applied"] = fingerprints(self._picking.inputs(own))
        settings = {
            setting("picker"): {"run": run, **own, **about},
            setting("diameter"): self._picking.diameter or round(model.diameter, 1),
            setting("threshold"): round(model.threshold, 2),
        }
        self._store.facts.act(title, {**changes, **settings})
        self._store.results.keep_only("picks", (before, run))
        self.paused = False

    def forget_taught(self) -> None:
        """Drop what decisions on classes have taught, for the next training."""
        taught = self._store.facts.of_kind("taught")
        self._store.facts.act("Forget the classes' examples", {("taught", *key): None for key in taught})

    def resume(self) -> None:
        """Let picking go on. If what the picks depend on has changed, it starts again from the first image."""
        with self._store.facts.lock:
            picker = self._picking.picker
            if changed(picker.get("applied", {}), inputs := self._picking.inputs(picker)):
                self._store.results.drop([picker["run"]])
                self._store.facts.amend("picker", picker | {"applied": fingerprints(inputs)})
        self.paused = False

    def pick_rest(self, progress: Progress = silent) -> None:
        """Pick the waiting images. Each is saved as it comes, so stopping loses nothing."""
        self.paused, size = False, 1
        try:
            while waiting := self._picking.waiting():
                order = {image: index for index, image in enumerate(self._library.entries)}
                start = bisect_left(waiting, order.get(self.focus, 0), key=lambda image: order.get(image, 0))
                self._pick((waiting[start:] + waiting[:start])[:size], len(order) - len(waiting), progress)
                size = 4 * core_count()
        except BaseException:
            self.paused = True
            raise

    def _pick(self, images: list[int], done: int, progress: Progress) -> None:
        from picksort.picking.apply import PickImage

        picker, results = self._picking.picker, self._store.results
        run, numbers = picker["run"], {self._library.entry(image).ref: image for image in images}
        work = PickImage(self._picking.model(run), picker.get("size"))
        runner = Runner(
            self._picking.images_for(work.model),
            lambda stage, more, _: progress(stage, done + more, len(self._library.entries)),
        )
        with suppress(NoUsableImageError):
            for ref, found in runner.map(work, "Picking", list(numbers)):
                results.put("picks", run, {numbers[ref]: packed(np.column_stack([found.xy, found.scores]))})
        if runner.skipped:
            reasons = {numbers[item.ref]: item.reason.encode(errors="replace") for item in runner.skipped}
            results.put("problem", run, reasons)

    def _inputs(self, examples: pd.DataFrame, size: Size | None) -> Inputs:
        numbers = self._library.numbers(examples)
        in_pixels = size is None or not in_angstroms(size)
        return {
            "marks": (numbers, examples[["x", "y", "label"]].to_numpy().tolist()),
            "images": self._library.editions(set(numbers)),
            "diameter": size,
            "margin": self._picking.margin,
            "pixel_size": None if in_pixels else self._library.images([]).pixel_size,
        }
