"""What a screen does with each batch of micrographs. A micrograph that a job skips gets its ``fault``."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from picksort.core.errors import NoUsableImageError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress
from picksort.core.reference import Ref
from picksort.execution.runner import Runner
from picksort.io.image_set import ImageSet
from picksort.io.images import Image
from picksort.io.optics import GROUP
from picksort.io.partial import partial_file
from picksort.io.particles import CLASS, FIT, MICROGRAPH, NAME, ORIGINS_YX, write_stack
from picksort.particles.ctf import ctf
from picksort.particles.ctf_lookup import Microscope
from picksort.particles.extract import extract
from picksort.particles.keep import class_members
from picksort.particles.methods.ice import ice_ring
from picksort.particles.micrographs import grey
from picksort.particles.particles import Particles
from picksort.particles.sizes import WORKING_SIZE
from picksort.picking.apply import ImagePicks, PhaseFlipped, PickImage, picks_table
from picksort.picking.methods.model import PickingModel
from picksort.pipelines.screen.records import ClassesRecord, Micrograph, SavedWork

NO_PIXEL_SIZE = "it records no pixel size"
_NEAR_ZERO_DEG = 3.2
_PLACES = [CLASS, "rlnAnglePsi", *ORIGINS_YX[::-1], FIT]


@dataclass(frozen=True)
class Batch:
    """A few micrographs of a set of images."""

    micrographs: Sequence[Micrograph]
    images: ImageSet
    store: SavedWork
    progress: Progress

    @property
    def sound(self) -> list[Micrograph]:
        """Those with no fault so far."""
        return [own for own in self.micrographs if not own.fault]

    def runner(self, phase_flipped: bool = False) -> Runner:
        """A runner over the sound ones."""
        images = replace(self.images, refs=[own.ref for own in self.sound])
        return Runner(PhaseFlipped.of(images, self._ctfs()) if phase_flipped else images, self.progress)

    def measure(self, microscope: Microscope | None, phase_plate: bool) -> None:
        """Find each one's pixel size and ice, and fit its CTF if there is a ``microscope``."""
        by_image, runner = {own.ref.image: own for own in self.micrographs}, self.runner()
        with self._skipping() as skipped:
            for ref, (pixel_size, ice) in runner.run(_pixel_size_and_ice, "Reading", bulk=True):
                own = by_image[ref.image]
                own.pixel_size, own.ice, own.fault = pixel_size, ice, "" if pixel_size > 0 else NO_PIXEL_SIZE
            skipped += runner.skipped
        if microscope and self.sound:
            with self._skipping() as skipped:
                images = self.runner().images
                fits = ctf(images, **vars(microscope), phase_plate=phase_plate, progress=self.progress)
                for image, row in fits.table.set_index("image").to_dict("index").items():
                    by_image[str(image)].ctf = row
                skipped += fits.skipped
        for own in self.sound:
            self.store.save(own)

    def pick(self, model: PickingModel, name: str, device: str) -> None:
        """Pick and extract, in place of what an earlier picker gave."""
        runner, found = self.runner(model.phase_flipped), dict[Ref, ImagePicks]()
        with self._skipping() as skipped:
            picked = runner.run(PickImage(model, device=device), "Picking", bulk=True)
            found = {ref: own.above(model.threshold) for ref, own in picked}
            skipped += runner.skipped
        for own in self.micrographs:
            forget_picks(own)
        if len(picks := picks_table(found, model.contrast)):
            with self._skipping() as skipped:
                images, ctfs = self.runner().images, self._ctfs() if self.micrographs[0].ctf else None
                cut = extract(picks, images=images, ctf=ctfs, rescale=WORKING_SIZE, progress=self.progress)
                self._save_particles(cut.particles)
                skipped += cut.skipped
        for own in self.sound:
            self.store.save_picks(own, found[own.ref])
            own.picker, own.scan, own.picks = name, found[own.ref].above(math.inf), len(found[own.ref].scores)
            self.store.save(own)

    def place(self, placed: Particles, classes: ClassesRecord) -> None:
        """Record the classes that the batch's particles have been given, in its order, and which are kept."""
        members = class_members(placed, pd.DataFrame(classes.table))
        kept, start = members.choose([], True, [])[1], 0
        for own in self.micrographs:
            rows = slice(start, start := start + own.particles)
            self.store.save_places(own, placed.rows[_PLACES].iloc[rows], kept[rows])
            own.class_sizes = np.bincount(members.labels[rows] - 1, minlength=len(classes.averages)).tolist()
            own.classes, own.good = classes.name, int(kept[rows].sum())
            self.store.save(own)

    def _ctfs(self) -> pd.DataFrame:
        """A small batch may have only small angles by chance, which must not be refused as radians."""
        table = pd.DataFrame([{"image": own.ref.image} | own.ctf for own in self.sound])
        angles, shifts = table["defocus_angle"], table["phase_shift"]
        return table.assign(
            defocus_angle=angles.mask(angles < _NEAR_ZERO_DEG, angles + 180),
            phase_shift=shifts.mask(shifts.abs() < _NEAR_ZERO_DEG, 0.0),
        )

    def _save_particles(self, particles: Particles) -> None:
        by_image = {own.ref.image: own for own in self.micrographs}
        optics = particles.optics.set_index(GROUP).drop(columns="rlnOpticsGroupName").to_dict("index")
        stacks = particles.members["stack"]
        for image, rows in particles.rows.groupby(MICROGRAPH):
            own = by_image[str(image)]
            own.particles, own.stack, own.optics = (
                len(rows),
                stacks[rows.index[0]],
                optics[rows[GROUP].iloc[0]],
            )
            # A stack is named for its content, so it can replace nothing else.
            file = self.store.folder / own.stack
            file.parent.mkdir(parents=True, exist_ok=True)
            write_stack(
                particles.arrays[own.stack], partial := partial_file(file), particles.stacks.pixel_size or 0
            )
            partial.replace(file)
            self.store.save_rows(own, rows.drop(columns=[NAME, MICROGRAPH, GROUP]))

    @contextmanager
    def _skipping(self) -> Iterator[list[Skipped]]:
        """Yields a list for what a job skips. That it could use no image of the batch is no error."""
        skipped: list[Skipped] = []
        try:
            yield skipped
        except NoUsableImageError as error:
            skipped += error.skipped
        reasons = {item.ref.image: item.reason for item in skipped}
        for own in self.sound:
            own.fault = reasons.get(own.ref.image, "")


def forget_picks(micrograph: Micrograph) -> None:
    """Take a micrograph back to before it was picked."""
    micrograph.picker, micrograph.scan, micrograph.stack = "", None, ""
    micrograph.picks = micrograph.particles = 0
    forget_classes(micrograph)


def forget_classes(micrograph: Micrograph) -> None:
    """Take a micrograph back to before its particles were classified."""
    micrograph.classes, micrograph.class_sizes, micrograph.good = "", [], 0


def in_batches(micrographs: Iterable[Micrograph], size: int) -> list[list[Micrograph]]:
    """Micrographs, so many at a time."""
    listed = list(micrographs)
    return [listed[start : start + size] for start in range(0, len(listed), size)]


def _pixel_size_and_ice(_: Ref, image: Image) -> tuple[float, float]:
    if not image.pixel_size:
        return math.nan, math.nan
    return image.pixel_size, ice_ring(grey(image), image.pixel_size)
