"""Reading what a picker learns from: the images that were clicked on, or those in which a search found objects."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.core.sizes import Size
from picksort.execution.runner import Runner
from picksort.imaging.defects import without_drawings
from picksort.imaging.normalise import flatten, noise_level, uncompressed
from picksort.imaging.patches import cut_patches
from picksort.imaging.resample import blur, to_shrunk
from picksort.io.images import Image
from picksort.picking.apply import diameter_in
from picksort.picking.examples import FEWEST, Marks, check_enough
from picksort.picking.methods.excerpts import TRAINING_AREA, around_finds, excerpts
from picksort.picking.methods.ground import Ground, GroundSample
from picksort.picking.methods.margin import edge_distance, infer_margin, looks_like_cells
from picksort.picking.methods.picker import Contrast, Lesson, Marked, Picker
from picksort.picking.methods.preparation import Prepared, repaired, with_channels
from picksort.picking.methods.profiles import Rings, ring_radii
from picksort.picking.methods.roughness import Roughness
from picksort.picking.size import Search

_SEARCHED_AREA = TRAINING_AREA // 2
"""The most that a picker learns from when there are no examples."""


@dataclass(frozen=True)
class _FirstLook:
    """What an image shows around its examples, before anything is masked."""

    ground: GroundSample
    peaks: np.ndarray
    grain: float
    """These two are each example's brightness and the noise, in the normalised image."""
    rings: Rings
    edge_distances: np.ndarray
    """Of its examples, in diameters."""
    cell_like: bool
    drawn_on: bool
    """Whether painting over what looks like drawings would touch an example."""


@dataclass(frozen=True)
class LessonReader:
    """Reads images twice: to learn the examples' ground, and then to prepare them with what is unlike it masked."""

    runner: Runner
    picker: Picker
    size: Size
    pixel_size: float | None
    """That of a ``size`` in pixels."""
    mask: bool = True

    def from_clicks(
        self, marks: dict[Ref, Marks], seed: int, contrast: Contrast | None
    ) -> tuple[Lesson, Ground, float]:
        """The lesson, the ground, and the margin to use."""
        looks = self._looks(marks)
        check_enough(sum(len(look.edge_distances) for look in looks), self.runner.skipped)
        rings = Rings.joined([look.rings for look in looks])
        rings.check_row_order()
        contrast = contrast or rings.contrast()
        ground = self._ground(looks, contrast, clicked=True)

        def read(ref: Ref, image: Image) -> list[Marked]:
            marked = self._marked(ref, image, marks[ref], ground)
            return excerpts(marked, TRAINING_AREA / len(marks), self.picker.diameter)

        parts = [
            part for _, own in self.runner.run(read, "Reading the examples", list(marks)) for part in own
        ]
        margin = infer_margin(ground.cells, np.concatenate([look.edge_distances for look in looks]))
        return self._lesson(parts, seed, contrast, ground.cells), ground, margin

    def from_search(self, search: Search, seed: int) -> tuple[Lesson, Ground, float]:
        """The same, with the objects that a search found as examples, less any that are unlike the rest."""
        marks, contrast = search.marks(), search.finding.best.contrast
        ground = self._ground(self._looks(marks), contrast, clicked=False)

        def read(ref: Ref, image: Image) -> Marked:
            return around_finds(self._marked(ref, image, marks[ref], ground), self.picker.diameter)

        parts = list[Marked]()
        for _, part in self.runner.run(read, "Reading", list(marks)):
            parts.append(part)
            lesson = self._lesson(parts, seed, contrast, ground.cells)
            if lesson.area >= _SEARCHED_AREA and lesson.count >= 10 * FEWEST:
                break
        if lesson.count < FEWEST:
            raise PicksortError("Too few objects stand out to learn from. Give `examples`.")
        return lesson, ground, infer_margin(ground.cells, np.empty(0))

    def _looks(self, marks: dict[Ref, Marks]) -> list[_FirstLook]:
        working = self.picker.diameter

        def look(ref: Ref, image: Image) -> _FirstLook:
            shrunk, factor = self._shrunk(ref, image, marks[ref], drawings=False)
            examples = to_shrunk(marks[ref].examples, factor)
            cell_like = looks_like_cells(shrunk, working, examples)
            ground = GroundSample.of(Roughness.of(shrunk, working), examples)
            flattened = flatten(shrunk, 2 * working)
            patches = cut_patches(blur(flattened, working / 8), torch.tensor(examples), int(working))
            return _FirstLook(
                ground,
                uncompressed(patches.abs().amax(dim=(1, 2, 3))).numpy(),
                float(noise_level(flattened).max()),
                Rings.around(flattened, examples, ring_radii(0.1 * working, 0.8 * working)),
                edge_distance(marks[ref].examples, image.pixels.shape) / (factor * working),
                cell_like,
                cell_like and _is_drawn_on(image.pixels, factor * working, marks[ref].examples),
            )

        clicked = [ref for ref in marks if len(marks[ref].examples)]
        return [own for _, own in self.runner.run(look, "Measuring the ground", clicked)]

    def _ground(self, looks: list[_FirstLook], contrast: Contrast, clicked: bool) -> Ground:
        cells = bool(np.mean([look.cell_like for look in looks]) > 0.5)
        drawings = cells and not any(look.drawn_on for look in looks)
        ground = Ground.learn([look.ground for look in looks], cells, contrast == "bright", drawings, clicked)
        peak = float(np.median(np.concatenate([look.peaks for look in looks])))
        return replace(ground, peak=peak, grain=max(look.grain for look in looks), masks=self.mask)

    def _shrunk(self, ref: Ref, image: Image, marks: Marks, drawings: bool) -> tuple[torch.Tensor, float]:
        """An image at the working scale, and by what factor it shrank."""
        marks.check_inside(ref, image.pixels.shape)
        diameter = diameter_in(image, self.size, self.picker, self.pixel_size)
        return repaired(
            image.pixels, diameter, self.picker.diameter, drawings
        ), diameter / self.picker.diameter

    def _marked(self, ref: Ref, image: Image, marks: Marks, ground: Ground) -> Marked:
        shrunk, factor = self._shrunk(ref, image, marks, ground.drawings)
        prepared = Prepared.of(self.picker, shrunk, ground)
        return Marked(
            prepared.image,
            to_shrunk(marks.examples, factor),
            to_shrunk(marks.junk, factor),
            prepared.excess(),
        )

    def _lesson(self, parts: list[Marked], seed: int, contrast: Contrast | None, cells: bool) -> Lesson:
        channels = max(len(part.image) for part in parts)
        parts = [replace(part, image=with_channels(part.image, channels)) for part in parts]
        return Lesson(parts, seed, self.runner.progress, contrast, cells)


def _is_drawn_on(pixels: np.ndarray, diameter: float, examples_yx: np.ndarray) -> bool:
    rows, columns = examples_yx.round().astype(int).clip(0, np.array(pixels.shape[1:]) - 1).T
    return bool((without_drawings(pixels, diameter)[:, rows, columns] != pixels[:, rows, columns]).any())
