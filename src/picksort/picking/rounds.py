"""``pick --rounds``: teaching the picker again from the good 2D classes of its own picks."""

from dataclasses import replace

import pandas as pd

from picksort.execution.runner import Runner
from picksort.io.picks import without_junk
from picksort.picking.applying import PickImage, picks_table
from picksort.picking.methods.model import PickingModel
from picksort.picking.options import PickOptions
from picksort.picking.train import complete_course, plan_course

_ENOUGH_PICKS, _MOST_IMAGES = 2500, 40


def another_round(
    runner: Runner, model: PickingModel, examples: pd.DataFrame | None, options: PickOptions
) -> PickingModel | None:
    """Pick the first images, classify, and learn from the kept particles as well as the user's examples.

    Gives None if there are too few picks, or no good class.
    """
    from picksort.particles.examples import examples_from_classes

    found, count = {}, 0
    for ref, own in runner.map(PickImage(model, options.diameter), "Trial picking"):
        found[ref] = own.above(model.threshold)
        count += len(found[ref].scores)
        if count >= _ENOUGH_PICKS or len(found) == _MOST_IMAGES:
            break
    judged = examples_from_classes(
        runner.images,
        picks_table(found),
        model.diameter,
        device=options.device,
        seed=options.seed,
        progress=runner.progress,
    )
    if judged.empty:
        return None
    # In a crowded field many rejects are real but faint particles, so they are not taught as junk.
    lesson = pd.concat([examples, without_junk(judged)], ignore_index=True).fillna({"label": ""})
    settled = replace(options, diameter=options.diameter or model.diameter, margin=model.margin)
    course = plan_course(runner, lesson, settled)
    course.picker.follow(model.picker)
    return complete_course(course, settled)
