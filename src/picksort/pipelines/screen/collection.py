"""A growing collection of micrographs, and when its picker, its classes and its map are made again.

Each is made from a sample of bounded size, and again only when the collection has doubled. So the work for one
more micrograph does not grow with their number.
"""

import math
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from picksort.core.errors import CancelledError, PicksortError
from picksort.core.reference import Ref
from picksort.core.sizes import needed_pixel_size
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.io.content import stamp
from picksort.io.outputs import Outputs
from picksort.io.stack_folder import STACKS
from picksort.io.star_names import star_names
from picksort.particles.classes import classes
from picksort.particles.place import ClassPlacer
from picksort.picking.examples import read_examples
from picksort.picking.methods.model import PickingModel
from picksort.picking.train import Settings, train
from picksort.pipelines.screen.batches import NO_PIXEL_SIZE, Batch, forget_classes, forget_picks, in_batches
from picksort.pipelines.screen.limits import can_be_picked, has_pixel_size, judge
from picksort.pipelines.screen.records import (
    CLASSES,
    MAP,
    PARTICLES,
    ClassesRecord,
    MapRecord,
    Micrograph,
    PickerRecord,
    SavedWork,
    as_columns,
)
from picksort.pipelines.screen.settings import ScreenSettings
from picksort.volumes.refine import refine

BATCH = 20
SAMPLE = 10_000
"""About the most particles that classes are learnt from, or that a map is made of."""
FEWEST_PARTICLES = 50
"""For classes, and for a map."""
_FEWEST_FOR_LIVE_MAP = 500
_FEWEST_SEARCHED, _ENOUGH_SEARCHED = 3, 8
"""With no examples: the micrographs that a first picker waits for, and those that a final one needs."""
_ONE_GROUP = "Only group 1 counts as good here. The command keep can take another from the folder of classes."
_NO_MAP = (
    "No map was written, as the two halves of the particles did not reach one structure. Check the symmetry, or "
    "collect more particles."
)


@dataclass
class Collection:
    """The micrographs so far. Whenever it is not ``busy``, all have been through the current picker and classes."""

    runner: Runner
    """Its images and its progress are used."""
    store: SavedWork
    settings: ScreenSettings
    micrographs: dict[str, Micrograph] = field(default_factory=dict)
    picker: PickerRecord | None = None
    model: PickingModel | None = None
    classes: ClassesRecord | None = None
    map: MapRecord | None = None
    busy: bool = True
    resumed: int = 0
    _placer: ClassPlacer | None = None

    def restore(self) -> None:
        """Take up what an earlier run made of these micrographs with these settings."""
        saved = (self.store.saved(own.ref, own.key) for own in self._arrivals(self.runner.images.refs))
        self._admit([own for own in saved if own])
        self.resumed, keys = len(self.micrographs), {own.key for own in self.micrographs.values()}
        picker, found, made = map(self.store.journal.load, ("picker", CLASSES, MAP))
        if not (picker and keys & set(picker.sample) and picker.lesson == self._lesson):
            return
        self.picker = picker
        about, arrays = picker.model
        self.model = PickingModel.from_arrays(about, arrays, choose_device(self.settings.device))
        if found and found.picker == picker.name and (self.store.folder / CLASSES / "classes.mrcs").is_file():
            self.classes = found
        has_files = (self.store.folder / MAP / "map.png").is_file()
        if made and made.picker == picker.name and (has_files or made.resolution is None):
            self.map = made

    def add(self, refs: Sequence[Ref], renewed: Callable[[], object]) -> None:
        """Take new or changed micrographs as far as their classes. ``renewed`` is called after new classes."""
        if self.busy:
            self.catch_up()
        new = self._arrivals(refs)
        # The first batch is drawn from all over, so that the picker and the first classes are typical.
        step = max(1, len(new) // BATCH)
        new = new[::step] + [own for place, own in enumerate(new) if place % step]
        for some in in_batches(new, BATCH):
            self.busy, before = True, self.classes
            self._batch(some).measure(self.settings.microscope, self.settings.phase_plate)
            self._admit(some)
            self.catch_up()
            if self.classes is not before:
                renewed()

    def forget(self, ref: Ref) -> None:
        """Drop a micrograph."""
        self.micrographs.pop(ref.image, None)

    def catch_up(self, last: bool = False) -> None:
        """Renew the picker and the classes if that is due, and apply them to the micrographs that lack them."""
        self.busy, everything = True, list(self.micrographs.values())
        if math.isnan(pixel_size := self.pixel_size) and any(
            own.fault == NO_PIXEL_SIZE for own in everything
        ):
            needed_pixel_size(None, "Screening")
        self._renew_picker(pixel_size, last)
        for own in everything:
            if not (self.picker and own.picker == self.picker.name and can_be_picked(own, pixel_size)):
                forget_picks(own)
        if self.picker and self.model:
            waiting = (own for own in everything if not own.picker and can_be_picked(own, pixel_size))
            for some in in_batches(waiting, BATCH):
                self._batch(some).pick(self.model, self.picker.name, self.settings.device)
            self._renew_classes(self.picker, last)
        self._place_newcomers()
        self.busy = False

    def renew_map(self, last: bool = False) -> None:
        """Make a map of the kept particles if they have doubled, or at the ``last`` if they have changed at all."""
        count, old = sum(own.good for own in self.micrographs.values()), self.map
        if not last and count < max(_FEWEST_FOR_LIVE_MAP, 2 * old.among if old else 0):
            return
        usable = [own for own in self.in_use("classes") if own.good]
        if not (self.picker and self.classes) or sum(own.good for own in usable) < FEWEST_PARTICLES:
            self.map = None
            return
        inputs = joblib.hash((self.classes.name, sorted(own.key for own in usable), self.settings.symmetry))
        if old and old.inputs == inputs:
            return
        particles = self.store.particles(self._sample(usable, lambda own: own.good), "kept")
        empty = MapRecord(self.picker.name, inputs, count, None, {}, [])
        settings = self.settings
        try:
            made = refine(
                particles,
                symmetry=settings.symmetry,
                device=settings.device,
                seed=settings.seed,
                progress=self.runner.progress,
            )
        except CancelledError:
            raise
        except PicksortError as error:
            self.map = replace(empty, notes=[f"No map could be made. {error}"])
            return
        resolution = made.resolution if made.informative else None
        if resolution:
            with Outputs(settings.overwrite) as outputs:
                made.particles.write(self.store.folder / MAP / PARTICLES, outputs)
                made.write(self.store.folder / MAP, outputs)
        figures = {name: value for name, value in made.figures().items() if not isinstance(value, list)}
        notes = made.notes if resolution else [_NO_MAP]
        self.map = replace(empty, resolution=resolution, figures=figures, notes=notes)
        self.store.journal.save(MAP, self.map)

    @property
    def pixel_size(self) -> float:
        """The picker's, until another is twice as common. It is NaN while no micrograph has one."""
        counts = Counter(own.pixel_size for own in self.micrographs.values() if not own.fault)
        size, most = counts.most_common(1)[0] if counts else (math.nan, 0)
        if self.picker and most < 2 * counts[self.picker.pixel_size]:
            return self.picker.pixel_size
        return size

    def in_use(self, after: str) -> list[Micrograph]:
        """The micrographs that ``judge`` passes after a step."""
        everything = list(self.micrographs.values())
        table, _ = judge(everything, self.pixel_size, self.settings.limits, after=after)
        return [own for own, use in zip(everything, table["use"], strict=True) if use]

    @cached_property
    def examples(self) -> pd.DataFrame | None:
        """The user's clicks. A watch reads them only once images have come."""
        return read_examples(self.settings.examples, self.runner.images)

    @cached_property
    def _lesson(self) -> str:
        settings, clicks = self.settings, None if self.examples is None else self.examples.to_csv()
        saved = settings.model and settings.model.to_arrays()
        return joblib.hash((clicks, saved, settings.diameter, settings.seed))

    def _arrivals(self, refs: Sequence[Ref]) -> list[Micrograph]:
        """A fresh record for each file that is new or changed, and is not one of the screen's own."""
        images, settings = self.runner.images, self.settings
        ours = {self.store.folder.resolve() / name for name in (STACKS, CLASSES, MAP)}
        folders = {Path(ref.image).parent for ref in refs}
        theirs = {folder for folder in folders if not ours & {folder.resolve(), *folder.resolve().parents}}
        planes, new = Counter(ref.image for ref in images.refs), {}
        for ref in refs:
            if Path(ref.image).parent not in theirs or ref.image in new:
                continue
            source = repr(images.identity(ref)), images.arrays.get(ref.image)
            key = joblib.hash((source, repr(settings.microscope), settings.phase_plate))
            known, status = self.micrographs.get(ref.image), stamp(ref.image)
            if known is None or known.key != key:
                fault = "it holds several images" if planes[ref.image] > 1 else ""
                new[ref.image] = Micrograph(ref, key, status[1] / 1e9 if status else 0.0, fault=fault)
        return list(new.values())

    def _admit(self, micrographs: list[Micrograph]) -> None:
        images = replace(self.runner.images, refs=[own.ref for own in micrographs])
        names = star_names(images.names, self.store.folder / PARTICLES)
        for own in micrographs:
            own.star_name = names[own.ref.image]
            self.micrographs[own.ref.image] = own

    def _batch(self, micrographs: Sequence[Micrograph]) -> Batch:
        return Batch(micrographs, self.runner.images, self.store, self.runner.progress)

    def _sample(self, micrographs: list[Micrograph], count: Callable[[Micrograph], int]) -> list[Micrograph]:
        """Micrographs at random until they hold ``SAMPLE`` particles, in the order of their names."""
        ordered = sorted(micrographs, key=lambda own: own.ref.image)
        drawn = np.random.default_rng(self.settings.seed).permutation(len(ordered))
        enough = np.searchsorted(np.cumsum([count(ordered[place]) for place in drawn]), SAMPLE) + 1
        return [ordered[place] for place in sorted(drawn[:enough])]

    def _renew_picker(self, pixel_size: float, last: bool) -> None:
        """With no examples, a picker is learnt again from the newest micrographs until good classes confirm it."""
        settings, old = self.settings, self.picker
        if old and not has_pixel_size(old.pixel_size, pixel_size):
            old = self.picker = self.model = self.classes = self.map = None
        if old and old.is_final:
            return
        searches = settings.examples is None and settings.model is None
        count = sum(can_be_picked(own, pixel_size) for own in self.micrographs.values())
        if old:
            needed = old.among + 1 if last and old.among < _ENOUGH_SEARCHED else 2 * old.among
        else:
            needed = _FEWEST_SEARCHED if searches and not last else 1
        if count < needed or not (usable := self.in_use("ctf")):
            return
        newest = sorted(usable, key=lambda own: (own.time, own.ref.image))[-BATCH:]
        sample = [newest[place] for place in np.random.default_rng(settings.seed).permutation(len(newest))]
        if self.examples is None:
            runner = self._batch(sample).runner(bool(settings.model and settings.model.phase_flipped))
        else:
            runner = Runner(self.runner.images, self.runner.progress)
        rounds = 2 if searches else 1
        lesson = Settings(
            diameter=settings.diameter, rounds=rounds, device=settings.device, seed=settings.seed
        )
        trained = train(runner, self.examples, lesson, settings.model)
        self.picker = PickerRecord(
            name=uuid.uuid4().hex,
            lesson=self._lesson,
            model=trained.model.to_arrays(),
            pixel_size=pixel_size,
            sample=[own.key for own in sample],
            among=count,
            is_final=not searches or (trained.rounds == rounds and count >= _ENOUGH_SEARCHED),
            notes=trained.notes,
        )
        self.model, self.classes, self.map = trained.model, None, None
        self.store.journal.save("picker", self.picker)

    def _renew_classes(self, picker: PickerRecord, last: bool) -> None:
        everything, old, settings = self.micrographs.values(), self.classes, self.settings
        count = sum(own.particles for own in everything)
        is_whole = old and {own.key for own in everything if own.classes == old.name} >= set(old.sample)
        still_serve = old and is_whole and count < 2 * old.among
        if still_serve and not last:
            return
        usable = [own for own in self.in_use("picks") if own.particles] if count else []
        # In the end, a collection that is smaller than a sample has classes of all its particles.
        if old and still_serve and (old.among >= SAMPLE or {own.key for own in usable} == set(old.sample)):
            return
        self.classes = self._placer = None
        if sum(own.particles for own in usable) < FEWEST_PARTICLES:
            self.map = None
            return
        sample = self._sample(usable, lambda own: own.particles)
        found = classes(
            self.store.particles(sample),
            out=self.store.folder / CLASSES,
            device=settings.device,
            seed=settings.seed,
            overwrite=settings.overwrite,
            progress=self.runner.progress,
        )
        self.classes = ClassesRecord(
            name=uuid.uuid4().hex,
            picker=picker.name,
            sample=[own.key for own in sample],
            among=count,
            table=as_columns(_main_group_only(found.table)),
            averages=found.classes.averages,
            pixel_size=found.pixel_size,
            notes=[*found.notes, *([_ONE_GROUP] if found.table["group"].max() > 1 else [])],
        )
        self._batch(sample).place(found.particles, self.classes)
        self.store.journal.save(CLASSES, self.classes)
        if not found.table["auto"].any():
            self.map = None

    def _place_newcomers(self) -> None:
        found, everything = self.classes, self.micrographs.values()
        waiting = [own for own in everything if own.particles and not (found and own.classes == found.name)]
        for own in waiting:
            forget_classes(own)
        if not (found and waiting):
            return
        if self._placer is None:
            sample = set(found.sample)
            members = self.store.particles([own for own in everything if own.key in sample], "placed")
            self._placer = ClassPlacer(members, self.settings.device)
        for number, some in enumerate(in_batches(waiting, BATCH)):
            self.runner.progress("Placing particles in classes", number * BATCH, len(waiting))
            self._batch(some).place(self._placer.place(self.store.particles(some)), found)


def _main_group_only(table: pd.DataFrame) -> pd.DataFrame:
    """A table of classes in which only the specimen's are good. Particles of two kinds would give a false map."""
    is_other = table["group"] > 1
    return table.assign(quality=table["quality"].mask(is_other, 0.0), auto=table["auto"].mask(is_other, 0))
