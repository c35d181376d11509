"""Getting the model of a picking job: loading it, or learning it with whatever tuning and rounds were asked for."""

from dataclasses import dataclass, replace

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import by_plane
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.picking.methods.model import PickingModel
from picksort.picking.models import load_picker
from picksort.picking.options import PickOptions
from picksort.picking.rounds import another_round
from picksort.picking.train import (
    UNMARKED_IMAGES,
    complete_course,
    diameter_in_pixels,
    plan_course,
)
from picksort.picking.tune import Tuning, tune_windows


@dataclass(frozen=True)
class Obtained:
    """A model, and how it came about."""

    model: PickingModel
    rounds: int = 1
    """Fewer than were asked for, if the classes gave nothing to learn from."""
    tuning: Tuning | None = None


def obtain_model(
    runner: Runner,
    examples: pd.DataFrame | None,
    saved: PathLike | PickingModel | None,
    options: PickOptions,
    journal: Journal,
) -> Obtained:
    """The model to pick with, set to the user's threshold, margin and spacing."""
    if saved is not None:
        obtained = _improved(Obtained(carried_over(saved, runner, options)), runner, None, options)
    else:
        obtained = _learnt_once(runner, examples, options, journal)
    given = {name: getattr(options, name) for name in ("threshold", "margin", "spacing")}
    changes = {name: value for name, value in given.items() if value is not None}
    return replace(obtained, model=replace(obtained.model, phase_flipped=options.ctf is not None, **changes))


def _learnt_once(
    runner: Runner, examples: pd.DataFrame | None, options: PickOptions, journal: Journal
) -> Obtained:
    """Learn, unless an interrupted run already did so from the same files."""
    teachers = [] if examples is None else list(by_plane(examples))
    if examples is None or options.rounds > 1:
        teachers += runner.images.refs[:UNMARKED_IMAGES]
    name = [runner.images.identity(ref) for ref in teachers]
    keepable = options.tune is None and not runner.images.arrays
    if keepable and (earlier := journal.load(name)):
        settings, arrays, rounds = earlier
        return Obtained(PickingModel.from_arrays(settings, arrays, choose_device(options.device)), rounds)
    course, tuning = plan_course(runner, examples, options), None
    if options.tune is not None:
        tuning = tune_windows(course, options.tune, runner, options.spacing)
    obtained = _improved(Obtained(complete_course(course, options), tuning=tuning), runner, examples, options)
    if keepable:
        journal.save(name, (*obtained.model.to_arrays(), obtained.rounds))
    return obtained


def _improved(
    obtained: Obtained, runner: Runner, examples: pd.DataFrame | None, options: PickOptions
) -> Obtained:
    options = replace(options, method=obtained.model.method)
    while obtained.rounds < options.rounds and (
        model := another_round(runner, obtained.model, examples, options)
    ):
        obtained = replace(obtained, model=model, rounds=obtained.rounds + 1)
    return obtained


def carried_over(source: PathLike | PickingModel, runner: Runner, options: PickOptions) -> PickingModel:
    """A saved model, set to the diameter that its particles have in these images."""
    model = source if isinstance(source, PickingModel) else load_picker(source, options.device)
    for name in ("method", "contrast"):
        if getattr(options, name) not in (None, getattr(model, name)):
            raise PicksortError(f"The model's {name} is {getattr(model, name)}; --{name} cannot change that.")
    if model.phase_flipped != (options.ctf is not None):
        how = "with --ctf, so it needs that" if model.phase_flipped else "without --ctf, so leave that out"
        raise PicksortError(f"The model was trained {how}.")
    pixel_size = runner.first_pixel_size()
    if options.diameter is not None:
        return replace(
            model, diameter=diameter_in_pixels(options.diameter, pixel_size), pixel_size=pixel_size
        )
    # Programs write 1 Å when they do not know.
    if pixel_size and model.pixel_size and model.pixel_size != 1 and (pixel_size != 1 or options.pixel_size):
        diameter = diameter_in_pixels(model.diameter * (model.pixel_size / pixel_size), None)
        return replace(model, diameter=diameter, pixel_size=pixel_size)
    return model
