"""Getting a picking model: learning one from images, or carrying a saved one over to them."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import by_plane
from picksort.core.sizes import Size, to_pixels
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.picks import Picks
from picksort.picking.apply import (
    PhaseFlipped,
    PickImage,
    diameter_in_pixels,
    picks_table,
)
from picksort.picking.examples import examples_notes, sort_marks
from picksort.picking.lesson import LessonReader
from picksort.picking.methods.catalogue import picker_class
from picksort.picking.methods.model import PickingModel
from picksort.picking.methods.picker import Contrast, Picker
from picksort.picking.methods.teaching import self_teach, teach
from picksort.picking.models import carried_over, load_picker
from picksort.picking.notes import search_notes
from picksort.picking.size import SEARCHED_IMAGES, Estimate, estimate_diameter, search_images, size_of_finds
from picksort.picking.tune import Tuning, tune_windows

DEFAULT_METHOD = "net"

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
    mask: bool = True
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
    other_diameter: float | None = None
    """A second plausible size, in the same pixels as the model's."""
    other_xy: np.ndarray | None = None
    """``(n, 2)``: the objects of that size that a search found in the first image."""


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
        teachers += runner.images.refs[:SEARCHED_IMAGES]
    files = [runner.images.identity(ref) for ref in teachers]
    if saved is not None or settings.tune is not None or runner.images.arrays:
        journal = None
    if journal and (earlier := journal.load(files)):
        (about, arrays), notes, rounds, other, other_xy = earlier
        model = PickingModel.from_arrays(about, arrays, choose_device(settings.device))
        return Trained(model, notes, rounds, other_diameter=other, other_xy=other_xy)

    trained = _learn(runner, examples, settings) if saved is None else _reuse(runner, saved, settings)
    trained = _further_rounds(runner, trained, examples, settings)
    given = {name: getattr(settings, name) for name in ("threshold", "margin", "spacing")}
    model = replace(trained.model, **{name: value for name, value in given.items() if value is not None})
    if journal:
        other = trained.other_diameter, trained.other_xy
        journal.save(files, (model.to_arrays(), trained.notes, trained.rounds, *other))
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
    if model.ground is not None and not settings.mask:
        model = replace(model, ground=replace(model.ground, masks=False))
    return Trained(*carried_over(model, runner, settings.diameter))


def _learn(
    runner: Runner, examples: pd.DataFrame | None, settings: Settings, earlier: Picker | None = None
) -> Trained:
    """One round of training. ``earlier`` is the picker of the round before."""
    method = settings.method or DEFAULT_METHOD
    if settings.tune is not None and method != "texton":
        raise PicksortError('`tune` chooses the windows of TextonSVM. Add `method="texton"`.')
    marks = sort_marks(examples, settings.seed)
    pixel_size = runner.first_pixel_size(list(marks) or None)
    given = None if settings.diameter is None else diameter_in_pixels(settings.diameter, pixel_size)
    search = None if marks else search_images(runner, given, settings.contrast, pixel_size)
    if given is not None:
        estimate = Estimate(given)
    elif search is None:
        estimate = estimate_diameter(runner, marks, pixel_size)
    else:
        estimate = size_of_finds(runner, search, pixel_size)
    picker = new_picker(method, estimate.diameter, settings.device)
    reader = LessonReader(runner, picker, settings.diameter or estimate.diameter, pixel_size, settings.mask)
    if search is None:
        lesson, ground, inferred_margin = reader.from_clicks(marks, settings.seed, settings.contrast)
    else:
        lesson, ground, inferred_margin = reader.from_search(search, settings.seed)
    margin = inferred_margin if settings.margin is None else settings.margin
    spacing = settings.spacing or picker.spacing

    tuning = None
    if settings.tune is not None:
        tuning = tune_windows(reader, lesson, settings.tune, margin, spacing)
    if earlier is not None:
        picker.follow(earlier)
    if search is None:
        calibration, reliability = teach(picker, lesson, margin)
    else:
        calibration, reliability = self_teach(picker, lesson, margin, search.finding.stands_out)
    model = PickingModel(
        method=method,
        picker=picker,
        diameter=estimate.diameter,
        channels=len(lesson.images[0].image),
        contrast=lesson.contrast or "dark",
        calibration=calibration,
        margin=margin,
        spacing=spacing,
        pixel_size=pixel_size,
        phase_flipped=isinstance(runner.images, PhaseFlipped),
        ground=ground,
        reliability=reliability,
    )
    notes = [*examples_notes(examples, runner), *estimate.notes]
    if search is not None:
        notes += search_notes(search.finding, estimate, given is not None)
    other_xy = search.rivals_in_first() if search and estimate.other else None
    return Trained(model, notes, tuning=tuning, other_diameter=estimate.other, other_xy=other_xy)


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
    for ref, own in runner.run(PickImage(model, settings.diameter), "Trial picking"):
        found[ref] = own.above(model.threshold)
        count += len(found[ref].scores)
        if count >= _ROUND_PICKS or len(found) == _ROUND_IMAGES:
            break
    return examples_from_classes(
        runner.images,
        picks_table(found, model.contrast),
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
