"""Training a project's picker, and picking the images that it has not seen."""

from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.cores import core_count
from picksort.core.errors import NoUsableImageError, PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import in_angstroms, recorded_pixel_size
from picksort.execution.runner import Runner
from picksort.io.images import Image
from picksort.io.outputs import output
from picksort.picking.flags import flags_for
from picksort.workbench.inputs import Inputs, changed, fingerprints
from picksort.workbench.pick.marks import places
from picksort.workbench.pick.masks import Mask
from picksort.workbench.pick.picks import Picking, packed
from picksort.workbench.store.facts import Changes, setting
from picksort.workbench.store.results import Kind
from picksort.workbench.store.runs import IMPORTED, new_run
from picksort.workbench.wording import with_fields

if TYPE_CHECKING:
    from picksort.picking.methods.model import PickingModel

ENOUGH_ELSEWHERE = 10
"""With this many examples on other images, fully annotated ones are kept out of training, to be a fair test."""
_OTHERS_SHOWN = 200
"""Of the objects of a second plausible size."""
_PICKED: tuple[Kind, ...] = ("mask", "flags", "picks")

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
        return self._as_examples(_held_back(self._in_use(self._marks(taught))))

    def all_examples(self) -> pd.DataFrame:
        """The same, with the marks of the fully annotated images even where those are kept for testing."""
        return self._as_examples(self._in_use(self._marks(None)))

    def inputs(self) -> Inputs:
        """What the picker would be trained from now."""
        return self._inputs(None, self._picking.picker.get("studied", []))

    def train(self, method: str, progress: Progress = silent, taught: Taught | None = None) -> None:
        """Learn from the marks or, with none, from the clearest objects, and make that the project's picker.

        ``taught`` replaces what earlier decisions on classes have taught.
        """
        progress("Starting", 0, 1)
        from picksort.picking.size import SEARCHED_IMAGES
        from picksort.picking.train import Settings, train

        picking = self._picking
        with self._store.facts.lock:
            examples, size, in_use = self.examples(taught), picking.given_size, picking.in_use()
            studied = in_use[:SEARCHED_IMAGES] if examples.empty else []
            settings = Settings(diameter=size, method=method, margin=picking.margin)
            images, inputs = self._library.images(in_use), self._inputs(taught, studied)
        if not in_use:
            raise PicksortError("Every image is left out. Use some again in Clean first.")
        trained = train(Runner(images, progress), None if examples.empty else examples, settings)
        progress("Saving", 0, 1)
        changes: Changes = {}
        if taught is not None:
            lesson = dict.fromkeys(self._store.facts.of_kind("taught")) | taught
            changes = {("taught", image, key): label for (image, key), label in lesson.items()}
        teachers = self._library.numbers(examples)
        about = {
            "examples": int((examples["label"] == "").sum()),
            "junk": int((examples["label"] == "junk").sum()),
            "learnt_from": sorted(set(teachers)),
            "studied": studied,
            "notes": [with_fields(note) for note in trained.notes],
            "inputs": fingerprints(inputs),
        }
        if trained.other_diameter:
            xy = [] if trained.other_xy is None else trained.other_xy[:_OTHERS_SHOWN].round().tolist()
            about["other"] = {"diameter": trained.other_diameter, "image": in_use[0], "places": xy}
        if in_angstroms(size or 0):
            about["size"] = size
        elif images.pixel_size:  # The correction may be taken back.
            about["pixel_size"] = picking.headers.pixel_size([*teachers, *studied][0])
        self._adopt("Train the picker", trained.model, about, changes)

    def import_picker(self, path: Path) -> "PickingModel":
        """Make a saved model the project's picker. It is tried on two images, so that a misfit is refused."""
        from picksort.picking.apply import PickImage
        from picksort.picking.models import load_picker
        from picksort.picking.train import Settings, train

        saved, size = load_picker(path), self._picking.given_size
        runner = Runner(self._picking.images_for(saved))
        trained = train(runner, None, Settings(diameter=size), saved)
        list(islice(runner.run(PickImage(trained.model, size), "Picking"), 2))
        notes = [with_fields(note) for note in trained.notes]
        about = {"notes": notes, "pixel_size": recorded_pixel_size(saved.pixel_size)}
        self._adopt("Import a picker", saved, about, {setting("threshold"): round(saved.threshold, 2)})
        return saved

    def _adopt(self, title: str, model: "PickingModel", about: dict[str, Any], changes: Changes) -> None:
        """Save a model, and make it the project's picker in one step with some other changes.

        The threshold stays, unless it was chosen for the scores of another program.
        """
        from picksort.picking.models import write_picker
        from picksort.picking.notes import model_notes

        run, picking = new_run(), self._picking
        with output(self._store.path("pickers", run).with_suffix(".safetensors")) as path:
            write_picker(model, path)
        own = {name: getattr(model, name) for name in ("method", "diameter", "margin", "phase_flipped")}
        picker = {"run": run, **own, "pixel_size": model.pixel_size, **about}
        picker["doubts"] = [with_fields(note) for note in model_notes(model)]
        if model.reliability and model.reliability.stands_out:
            picker["trust"] = {
                "found": model.reliability.found,
                "false": model.reliability.false,
                "threshold": model.threshold,
            }
        with self._store.facts.lock:
            before, threshold = picking.run, picking.threshold
            if before.startswith(IMPORTED) and setting("threshold") not in changes:
                threshold = round(model.threshold, 2)
                picker["notes"].append(
                    f"The threshold went back to {threshold:.2f}, as these are new scores."
                )
            picker["applied"] = fingerprints(picking.inputs(picker))
            self._store.facts.act(
                title, {setting("picker"): picker, setting("threshold"): threshold, **changes}
            )
        for kind in _PICKED:
            self._store.results.keep_only(kind, (before, run))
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
        picking, results = self._picking, self._store.results
        with self._store.facts.lock:  # Undo may have taken the picker, or the images' turn, meanwhile.
            entries = self._library.entries
            waiting = entries.keys() & picking.waiting()
            chosen = {entries[image].ref: entries[image] for image in images if image in waiting}
            if not chosen:
                return
            run, model = picking.run, picking.model()
            runner = Runner(
                picking.images_for(model),
                lambda stage, more, _: progress(stage, done + more, len(entries)),
            )

        def save(kind: Kind, ref: Ref, data: bytes) -> None:
            """Unless the file has changed since it was listed."""
            if self._library.entries.get(chosen[ref].id) == chosen[ref]:
                results.put(kind, run, {chosen[ref].id: data})

        with suppress(NoUsableImageError):
            for ref, found in runner.run(partial(_picked, model), "Picking", list(chosen)):
                for kind, data in found.items():
                    save(kind, ref, data)
        for item in runner.skipped:
            save("problem", item.ref, item.reason.encode(errors="replace"))

    def _in_use(self, marks: pd.DataFrame) -> pd.DataFrame:
        return marks[~marks["number"].isin(self._picking.left_out())].reset_index(drop=True)

    def _as_examples(self, marks: pd.DataFrame) -> pd.DataFrame:
        return self._library.table(marks["number"]).join(marks[["x", "y", "label"]])

    def _marks(self, taught: Taught | None) -> pd.DataFrame:
        """The examples and junk of all images, the user's own and those from classes."""
        facts, rows = self._store.facts, []
        by_image: dict[int, dict[str, str]] = defaultdict(dict)
        for (image, key), label in (facts.of_kind("taught") if taught is None else taught).items():
            by_image[image][key] = label
        for image in sorted((facts.images("mark") | by_image.keys()) & self._library.entries.keys()):
            marking = self._picking.marking(image)
            given = {key: marking.marks[key] for key in (*marking.keys("example"), *marking.keys("junk"))}
            labels = given | marking.unopposed(by_image[image])
            rows += [
                (image, *place, "junk" if label == "junk" else "", marking.complete)
                for place, label in zip(places(labels), labels.values(), strict=True)
            ]
        return pd.DataFrame(rows, columns=["number", "x", "y", "label", "complete"]).astype(
            {"complete": bool}
        )

    def _inputs(self, taught: Taught | None, studied: list[int]) -> Inputs:
        """``studied`` are the images from which a picker with no examples teaches itself."""
        picking, marks = self._picking, _held_back(self._marks(taught))
        numbers, size = marks["number"].tolist(), picking.given_size
        teachers = {*numbers, *studied}
        gone = sorted(teachers - self._library.entries.keys())
        return {
            "marks": (numbers, marks[["x", "y", "label"]].to_numpy().tolist()),
            "images": [*self._library.editions(teachers), *gone],
            "left_out": sorted(teachers.intersection(picking.left_out())),
            "diameter": size,
            "margin": picking.margin,
            "pixel_size": self._library.images([]).pixel_size if in_angstroms(size or 0) else None,
        }


def _picked(model: "PickingModel", ref: Ref, image: Image) -> dict[Kind, bytes]:
    """One image's results. The picks come last, since they say that it is done."""
    from picksort.picking.apply import sized_for

    model = sized_for(image, model, None)
    scan, found = model.scan(image.pixels), dict[Kind, bytes]()
    if scan.mask.any():
        found["mask"] = Mask.of(scan, model).packed()
    if flags := flags_for(float(scan.mask.mean()), scan.is_noise, scan.is_unlike):
        found["flags"] = " ".join(flags).encode()
    return found | {"picks": packed(np.column_stack([scan.xy, scan.scores]))}


def _held_back(marks: pd.DataFrame) -> pd.DataFrame:
    """Marks without those of the fully annotated images, once the others are enough."""
    is_enough = (~marks["complete"] & (marks["label"] == "")).sum() >= ENOUGH_ELSEWHERE
    return (marks[~marks["complete"]] if is_enough else marks).reset_index(drop=True)
