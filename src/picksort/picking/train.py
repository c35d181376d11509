"""Learning a picking model from images: finding what the user left open, then teaching the picker."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.core.sizes import Size, to_pixels
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.imaging.resample import shrink, to_shrunk
from picksort.io.images import Image
from picksort.picking.examples import NO_MARKS, Marks, check_enough, sort_marks
from picksort.picking.methods.catalogue import picker_class
from picksort.picking.methods.excerpts import TRAINING_AREA, excerpts
from picksort.picking.methods.margin import edge_distance, infer_margin, looks_like_cells
from picksort.picking.methods.model import PickingModel, with_channels, working_image
from picksort.picking.methods.picker import Lesson, Marked, Picker
from picksort.picking.methods.profiles import Rings, ring_radii
from picksort.picking.methods.teaching import self_teach, teach
from picksort.picking.options import PickOptions

SMALLEST_DIAMETER = 4.0
_UNMARKED_AREA = TRAINING_AREA // 2
UNMARKED_IMAGES = 64


@dataclass(frozen=True)
class _Reading:
    """What one training image contributes."""

    parts: list[Marked]
    rings: Rings
    edge_distances: np.ndarray
    """Of its examples, in diameters."""
    cell_like: bool


def diameter_in_pixels(size: Size, pixel_size: float | None) -> float:
    """A diameter in an image's pixels, checked."""
    diameter = to_pixels(size, pixel_size)
    if diameter < SMALLEST_DIAMETER:
        raise PicksortError(
            f"A diameter of {diameter:g} px is too small: the least is {SMALLEST_DIAMETER:g} px."
        )
    return diameter


@dataclass(frozen=True)
class Course:
    """A picker that is not yet fitted, what it will learn from, and the settings found on the way."""

    method: str
    picker: Picker
    lesson: Lesson
    size: Size
    diameter: float
    """``size`` in the pixels of the first training image."""
    pixel_size: float | None
    margin: float


def learn(runner: Runner, examples: pd.DataFrame | None, options: PickOptions) -> PickingModel:
    """Train a model on a table of examples or, with none, on the first of the runner's images."""
    return complete_course(plan_course(runner, examples, options), options)


def complete_course(course: Course, options: PickOptions) -> PickingModel:
    """The second half of ``learn``: fit and calibrate the picker."""
    if course.lesson.count:
        calibration, contrast = teach(course.picker, course.lesson, course.margin), course.lesson.contrast
    else:
        calibration, contrast = self_teach(course.picker, course.lesson, course.margin)
    return PickingModel(
        method=course.method,
        picker=course.picker,
        diameter=course.diameter,
        channels=len(course.lesson.images[0].image),
        contrast=contrast or "dark",
        calibration=calibration,
        margin=course.margin,
        spacing=options.spacing or course.picker.spacing,
        pixel_size=course.pixel_size,
    )


def plan_course(runner: Runner, examples: pd.DataFrame | None, options: PickOptions) -> Course:
    """The first half of ``learn``: read the training images, and infer the diameter and the margin."""
    method, device = options.method or "net", choose_device(options.device)
    marks = {} if examples is None else sort_marks(examples, options.seed)
    if options.diameter is None and not marks:
        raise PicksortError("Give --examples or --model, or a --diameter to pick without examples.")
    size = options.diameter or _estimate_diameter(runner, marks)
    pixel_size = runner.first_pixel_size(list(marks) or None)
    diameter, kind = diameter_in_pixels(size, pixel_size), picker_class(method)
    picker = kind(float(np.clip(diameter, kind.smallest_diameter, kind.working_diameter)), device)

    readings = _read_marked(runner, picker, size, marks) if marks else _read_unmarked(runner, picker, size)
    parts = [part for reading in readings for part in reading.parts]
    channels = max(len(part.image) for part in parts)
    parts = [replace(part, image=with_channels(part.image, channels)) for part in parts]
    cells = bool(np.mean([reading.cell_like for reading in readings]) > 0.5)
    lesson = Lesson(parts, options.seed, runner.progress, options.contrast, cells)
    margin = options.margin
    if margin is None:
        distances = np.concatenate([reading.edge_distances for reading in readings])
        margin = infer_margin(cells, distances)
    if marks:
        check_enough(lesson.count, runner.skipped)
        rings = Rings.joined([reading.rings for reading in readings])
        rings.check_row_order()
        lesson = replace(lesson, contrast=options.contrast or rings.contrast())
    return Course(method, picker, lesson, size, diameter, pixel_size, margin)


def _estimate_diameter(runner: Runner, marks: dict[Ref, Marks]) -> float:
    def measure(ref: Ref, image: Image) -> Rings:
        marks[ref].check_inside(ref, image.pixels.shape)
        pixels = shrink(image.pixels, 1)
        pixels -= pixels.mean(dim=(1, 2), keepdim=True)
        pixels /= pixels.std(dim=(1, 2), keepdim=True).clamp_min(1e-30)
        return Rings.around(pixels, marks[ref].examples, ring_radii(1.5, max(min(pixels.shape[1:]) / 3, 3)))

    richest = sorted(marks, key=lambda ref: -len(marks[ref].examples))[:30]
    rings = Rings.joined([part for _, part in runner.map(measure, "Measuring the examples", richest)])
    rings.check_row_order()
    return max(rings.diameter(), SMALLEST_DIAMETER)


def _read(picker: Picker, size: Size, ref: Ref, image: Image, marks: Marks, area: float) -> _Reading:
    marks.check_inside(ref, image.pixels.shape)
    diameter = diameter_in_pixels(size, image.pixel_size)
    working = working_image(picker, image.pixels, diameter)
    factor = diameter / picker.diameter
    marked = Marked(working, to_shrunk(marks.examples, factor), to_shrunk(marks.junk, factor))
    return _Reading(
        excerpts(marked, area, picker.diameter),
        Rings.around(working, marked.examples, ring_radii(0.1 * picker.diameter, 0.8 * picker.diameter)),
        edge_distance(marks.examples, image.pixels.shape) / diameter,
        looks_like_cells(image.pixels, diameter),
    )


def _read_marked(runner: Runner, picker: Picker, size: Size, marks: dict[Ref, Marks]) -> list[_Reading]:
    def read(ref: Ref, image: Image) -> _Reading:
        return _read(picker, size, ref, image, marks[ref], TRAINING_AREA / len(marks))

    return [reading for _, reading in runner.map(read, "Reading the examples", list(marks))]


def _read_unmarked(runner: Runner, picker: Picker, size: Size) -> list[_Reading]:
    """The first good images, until they are enough."""
    readings, area = [], 0
    for _, reading in runner.map(
        partial(_read, picker, size, marks=NO_MARKS, area=_UNMARKED_AREA / 2), "Reading"
    ):
        readings.append(reading)
        area += reading.parts[0].image[0].numel()
        if area >= _UNMARKED_AREA or len(readings) == UNMARKED_IMAGES:
            break
    return readings
