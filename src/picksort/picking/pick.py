"""The ``pick`` workflow."""

import json
import os
import warnings
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.execution.runner import Runner
from picksort.io.content import stamp
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.outputs import Outputs
from picksort.picking.applying import Harvest, ImagePicks, PickImage
from picksort.picking.examples import Examples, read_examples
from picksort.picking.flipping import flipped
from picksort.picking.maps import check_maps, write_maps
from picksort.picking.methods.model import PickingModel
from picksort.picking.obtaining import obtain_model
from picksort.picking.options import PickOptions
from picksort.picking.results import PickFiles, PickResult
from picksort.picking.tune import check_tuning
from picksort.plotting.notebook import DrawnTable

PREVIEWS = 3


def pick(
    images: Images,
    examples: Examples | None = None,
    *,
    model: PathLike | PickingModel | None = None,
    out: PathLike | None = None,
    format: str | None = None,
    save_model: PathLike | None = None,
    maps: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> pd.DataFrame:
    """Find the objects in images, after learning from a few examples.

    Parameters
    ----------
    images
        Files, folders or globs; or an array, a list of arrays, or a mapping of names to arrays.
    examples
        A file or table with ``image``, ``x``, ``y`` and perhaps ``label``, where ``junk`` marks a
        counter-example. For one image, an ``(n, 2)`` array of ``(x, y)`` will do.
    model
        A saved model, in place of examples. With neither, give ``diameter``.
    out, format, save_model, maps, overwrite
        Files to write, if any, and whether they may replace files that picksort did not write.
    **options
        The fields of ``PickOptions``: ``diameter``, ``method``, ``threshold``, ``keep_all``, ``margin``, ...

    Returns
    -------
    A table of ``image``, ``x``, ``y`` and ``score``. Its ``attrs`` hold the settings that were used and the
    ``skipped`` images, each of which also gives a warning.
    """
    files = PickFiles(out=out, format=format, save_model=save_model, maps=maps, overwrite=overwrite)
    result = run_picking(images, examples, model, PickOptions(**options), files, progress)
    for item in result.skipped:
        warnings.warn(f"Skipped {item}", stacklevel=2)
    result.picks.attrs = result.figures() | {
        "skipped": {item.ref.image: item.reason for item in result.skipped}
    }
    return DrawnTable.of(result.picks, result.figure)


def run_picking(
    images: Images,
    examples: Examples | None,
    model: PathLike | PickingModel | None,
    options: PickOptions,
    files: PickFiles,
    progress: Progress = silent,
) -> PickResult:
    """``pick``, giving the model and the skipped images as well as the table."""
    runner, table = open_job(open_images(images, options.pixel_size), examples, model, options, progress)
    refs = runner.images.refs
    with model_journal(table, options) as learnt, ExitStack() as stack, Outputs(files.overwrite) as outputs:
        files.check(runner.images.names, outputs)
        if files.maps is not None:
            check_maps(files.maps, refs, outputs)
        obtained = obtain_model(runner, table, model, options, learnt)
        spread = np.linspace(0, len(refs) - 1, PREVIEWS)
        work = PickImage(
            obtained.model, options.diameter, tuple(refs[int(at)] for at in spread), options.device
        )
        journal = stack.enter_context(picks_journal(work, options))
        harvest = Harvest(obtained.model.threshold, options.keep_all)
        for ref, own in runner.map(work, "Picking", bulk=True, journal=journal):
            harvest.add(ref, own)
        result = PickResult(harvest, obtained, runner.skipped, runner.resumed)
        files.write(result, outputs)
        if files.maps is not None:
            write_maps(runner, result.model, options.diameter, result.images, files.maps, outputs)
    return result


def open_job(
    images: ImageSet,
    examples: Examples | None,
    model: PathLike | PickingModel | None,
    options: PickOptions,
    progress: Progress,
) -> tuple[Runner, pd.DataFrame | None]:
    """Check that the arguments go together; give the job's runner and its table of examples."""
    if examples is not None and model is not None:
        raise PicksortError("Give --examples or --model, not both.")
    check_tuning(options.tune, options.method, model)
    table = None if examples is None else read_examples(examples, images)
    if options.ctf is not None:
        images = flipped(images, options.ctf, [] if table is None else table["image"].unique())
    return Runner(images, progress), table


def _ctf_identity(options: PickOptions) -> object:
    return (options.ctf, stamp(options.ctf)) if isinstance(options.ctf, str | os.PathLike) else options.ctf


def model_journal(examples: pd.DataFrame | None, options: PickOptions) -> Journal:
    """Where an interrupted job keeps what it learnt."""
    return Journal(
        ("picker", None if examples is None else examples.to_csv(), options, _ctf_identity(options))
    )


def picks_journal(work: PickImage, options: PickOptions) -> Journal:
    """Where an interrupted job keeps each image's picks. Another threshold can use them too."""
    settings, arrays = replace(work.model, threshold=0).to_arrays()
    values = {name: array.tobytes() for name, array in arrays.items()}
    identity = json.dumps([settings, work.size], sort_keys=True), values, _ctf_identity(options)
    return Journal(("picks", identity), [ImagePicks])
