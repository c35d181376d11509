"""Getting a picking model: learning one from images, or carrying a saved one over to them."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref, by_plane
from picksort.core.sizes import Size, to_pixels
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.imaging.resample import shrink, to_shrunk
from picksort.io.images import Image
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.picks import Picks
from picksort.picking.apply import (
    SMALLEST_DIAMETER,
    PhaseFlipped,
    PickImage,
    diameter_in,
    diameter_in_pixels,
    picks_table,
)
from picksort.picking.examples import NO_MARKS, Marks, check_enough, examples_notes, sort_marks
from picksort.picking.methods.catalogue import picker_class
from picksort.picking.methods.excerpts import TRAINING_AREA, excerpts
from picksort.picking.methods.margin import edge_distance, infer_margin, looks_like_cells
from picksort.picking.methods.model import PickingModel, with_channels, working_image
from picksort.picking.methods.picker import Contrast, Lesson, Marked, Picker
from picksort.picking.methods.profiles import Rings, ring_radii
from picksort.picking.methods.teaching import self_teach, teach
from picksort.picking.models import carried_over, load_picker
from picksort.picking.tune import Tuning, tune_windows

DEFAULT_METHOD = "net"

_UNMARKED_AREA, _UNMARKED_IMAGES = TRAINING_AREA // 2, 64
"""The most that a picker learns from when there are no examples."""
_ROUND_PICKS, _ROUND_IMAGES = 2500, 40
"""The most that a round sorts into classes."""
_RANGES = {"threshold": (0, 1), "margin": (0, 100), "spacing": (0.1, 10), "rounds": (1, 10)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of ``pick`` that shape the model. Whatever is None is inferred, or comes from a saved one."""

    diameter: Size | None = None
    method: str | None = None
    contrast: Contrast | None = None
    threshold: float | None = None
    margin: float | None = None
    spacing: float | None = None
    rounds: int = 1
    tune: Picks | None = None
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.diameter is not None:
            to_pixels(self.diameter, 1.0)
        if self.method is not None:
            picker_class(self.method)
        if self.contrast not in (None, "dark", "bright"):
            raise PicksortError(f"`contrast` is dark or bright, not '{self.contrast}'.")
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise PicksortError(f"`{name}` must be from {low} to {high}, not {value}.")


@dataclass(frozen=True)
class Trained:
    """A model, and how it came about."""

    model: PickingModel
    notes: list[str] = field(default_factory=list)
    rounds: int = 1
    """Fewer than were asked for, if the classes gave nothing to learn from."""
    tuning: Tuning | None = None


def train(
    runner: Runner,
    examples: pd.DataFrame | None,
    settings: Settings,
    saved: PathLike | PickingModel | None = None,
    journal: Journal | None = None,
) -> Trained:
    """The model to pick the runner's images with: the ``saved`` one, or else one learnt with or without examples.

    A ``journal`` made from the examples and settings gives back what an interrupted run learnt from the same files.
    """
    teachers = [] if examples is None else list(by_plane(examples))
    if examples is None or settings.rounds > 1:
        teachers += runner.images.refs[:_UNMARKED_IMAGES]
    files = [runner.images.identity(ref) for ref in teachers]
    if saved is not None or settings.tune is not None or runner.images.arrays:
        journal = None
    if journal and (earlier := journal.load(files)):
        (about, arrays), notes, rounds = earlier
        return Trained(PickingModel.from_arrays(about, arrays, choose_device(settings.device)), notes, rounds)

    trained = _learn(runner, examples, settings) if saved is None else _reuse(runner, saved, settings)
    trained = _further_rounds(runner, trained, examples, settings)
    given = {name: getattr(settings, name) for name in ("threshold", "margin", "spacing")}
    model = replace(trained.model, **{name: value for name, value in given.items() if value is not None})
    if journal:
        journal.save(files, (model.to_arrays(), trained.notes, trained.rounds))
    return replace(trained, model=model)


def _reuse(runner: Runner, saved: PathLike | PickingModel, settings: Settings) -> Trained:
    if settings.tune is not None:
        raise PicksortError("`tune` trains a new model. Leave out `model`.")
    model = saved if isinstance(saved, PickingModel) else load_picker(saved, settings.device)
    for name in ("method", "contrast"):
        if getattr(settings, name) not in (None, getattr(model, name)):
            raise PicksortError(f"The model's {name} is {getattr(model, name)}; `{name}` cannot change that.")
    if model.phase_flipped != isinstance(runner.images, PhaseFlipped):
        how = "with `ctf`, so it needs that" if model.phase_flipped else "without `ctf`, so leave that out"
        raise PicksortError(f"The model was trained {how}.")
    return Trained(*carried_over(model, runner, settings.diameter))


def _learn(
    runner: Runner, examples: pd.DataFrame | None, settings: Settings, earlier: Picker | None = None
) -> Trained:
    """One round of training. ``earlier`` is the picker of the round before."""
    method = settings.method or DEFAULT_METHOD
    if settings.tune is not None and method != "texton":
        raise PicksortError('`tune` chooses the windows of TextonSVM. Add `method="texton"`.')
    marks = sort_marks(examples, settings.seed)
    size = settings.diameter or estimate_diameter(runner, marks)
    pixel_size = runner.first_pixel_size(list(marks) or None)
    diameter = diameter_in_pixels(size, pixel_size)
    picker = new_picker(method, diameter, settings.device)
    lesson, inferred_margin = read_lesson(runner, picker, size, marks, settings.seed, settings.contrast)
    margin = inferred_margin if settings.margin is None else settings.margin
    spacing = settings.spacing or picker.spacing

    tuning = None
    if settings.tune is not None:
        tuning = tune_windows(runner, picker, lesson, settings.tune, size, margin, spacing)
    if earlier is not None:
        picker.follow(earlier)
    if marks:
        calibration, contrast = teach(picker, lesson, margin), lesson.contrast
    else:
        calibration, contrast = self_teach(picker, lesson, margin)
    model = PickingModel(
        method=method,
        picker=picker,
        diameter=diameter,
        channels=len(lesson.images[0].image),
        contrast=contrast or "dark",
        calibration=calibration,
        margin=margin,
        spacing=spacing,
        pixel_size=pixel_size,
        phase_flipped=isinstance(runner.images, PhaseFlipped),
    )
    notes = examples_notes(examples, runner)
    if settings.diameter is None:
        notes.append(f"The diameter of {diameter:.4g} px is an estimate from the examples.")
    if not marks:
        notes.append(
            f"With no examples, the picker learnt from the clearest {contrast} objects of that size."
        )
    return Trained(model, notes, tuning=tuning)


def _further_rounds(
    runner: Runner, trained: Trained, examples: pd.DataFrame | None, settings: Settings
) -> Trained:
    """Pick the first images, classify, and learn from the kept particles as well as the user's examples."""
    while trained.rounds < settings.rounds:
        model = trained.model
        kept = _examples_from_classes(runner, model, settings)
        if kept.empty:
            note = (
                f"Training ended after round {trained.rounds}: the classes gave nothing more to learn from."
            )
            return replace(trained, notes=[*trained.notes, note])
        both = pd.concat([examples, kept], ignore_index=True).fillna({"label": ""})
        size = settings.diameter or model.diameter
        same = replace(settings, diameter=size, method=model.method, margin=model.margin, tune=None)
        model = _learn(runner, both, same, model.picker).model
        trained = replace(trained, model=model, rounds=trained.rounds + 1)
    return trained


def _examples_from_classes(runner: Runner, model: PickingModel, settings: Settings) -> pd.DataFrame:
    from picksort.particles.examples import examples_from_classes

    found, count = {}, 0
    for ref, own in runner.map(PickImage(model, settings.diameter), "Trial picking"):
        found[ref] = own.above(model.threshold)
        count += len(found[ref].scores)
        if count >= _ROUND_PICKS or len(found) == _ROUND_IMAGES:
            break
    return examples_from_classes(
        runner.images,
        picks_table(found),
        model.diameter,
        device=settings.device,
        seed=settings.seed,
        progress=runner.progress,
    )


def new_picker(method: str, diameter: float, device: str) -> Picker:
    """An unfitted picker, at the working scale that suits particles of this many pixels."""
    kind = picker_class(method)
    return kind(
        float(np.clip(diameter, kind.smallest_diameter, kind.working_diameter)), choose_device(device)
    )


def estimate_diameter(runner: Runner, marks: dict[Ref, Marks]) -> float:
    """The width in pixels of the examples' common outline."""
    if not marks:
        raise PicksortError("Give `examples` or a `model`, or else the particles' `diameter`.")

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


@dataclass(frozen=True)
class _TrainingImage:
    """What one image contributes to a lesson."""

    parts: list[Marked]
    rings: Rings
    edge_distances: np.ndarray
    """Of its examples, in diameters."""
    cell_like: bool


def read_lesson(
    runner: Runner,
    picker: Picker,
    size: Size,
    marks: dict[Ref, Marks],
    seed: int,
    contrast: Contrast | None = None,
) -> tuple[Lesson, float]:
    """What a picker learns from: the marked images or else the runner's first; and the margin to use."""
    images = _read_marked(runner, picker, size, marks) if marks else _read_unmarked(runner, picker, size)
    parts = [part for image in images for part in image.parts]
    channels = max(len(part.image) for part in parts)
    parts = [replace(part, image=with_channels(part.image, channels)) for part in parts]
    cells = bool(np.mean([image.cell_like for image in images]) > 0.5)
    if marks:
        check_enough(sum(len(part.examples) for part in parts), runner.skipped)
        rings = Rings.joined([image.rings for image in images])
        rings.check_row_order()
        contrast = contrast or rings.contrast()
    margin = infer_margin(cells, np.concatenate([image.edge_distances for image in images]))
    return Lesson(parts, seed, runner.progress, contrast, cells), margin


def _read(picker: Picker, size: Size, ref: Ref, image: Image, marks: Marks, area: float) -> _TrainingImage:
    marks.check_inside(ref, image.pixels.shape)
    diameter = diameter_in(image, size, picker)
    working = working_image(picker, image.pixels, diameter)
    factor = diameter / picker.diameter
    marked = Marked(working, to_shrunk(marks.examples, factor), to_shrunk(marks.junk, factor))
    return _TrainingImage(
        excerpts(marked, area, picker.diameter),
        Rings.around(working, marked.examples, ring_radii(0.1 * picker.diameter, 0.8 * picker.diameter)),
        edge_distance(marks.examples, image.pixels.shape) / diameter,
        looks_like_cells(image.pixels, diameter),
    )


def _read_marked(runner: Runner, picker: Picker, size: Size, marks: dict[Ref, Marks]) -> list[_TrainingImage]:
    def read(ref: Ref, image: Image) -> _TrainingImage:
        return _read(picker, size, ref, image, marks[ref], TRAINING_AREA / len(marks))

    return [image for _, image in runner.map(read, "Reading the examples", list(marks))]


def _read_unmarked(runner: Runner, picker: Picker, size: Size) -> list[_TrainingImage]:
    """The first good images, until they are enough."""
    images, area = [], 0
    for _, image in runner.map(
        partial(_read, picker, size, marks=NO_MARKS, area=_UNMARKED_AREA / 2), "Reading"
    ):
        images.append(image)
        area += image.parts[0].image[0].numel()
        if area >= _UNMARKED_AREA or len(images) == _UNMARKED_IMAGES:
            break
    return images
