"""The ``pick`` workflow."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref, refs_to_table
from picksort.core.sizes import Size
from picksort.formats.images import Image
from picksort.formats.inputs import PathLike
from picksort.formats.outputs import Outputs
from picksort.formats.picks import picks_files, write_picks
from picksort.picking.model import PickingModel
from picksort.reports.picks import Panel, picks_figure, thumbnail
from picksort.reports.style import save_figure
from picksort.workflows.images import Images, open_images
from picksort.workflows.picking.examples import Examples, read_examples
from picksort.workflows.picking.learning import diameter_in_pixels, first_pixel_size, learn
from picksort.workflows.picking.models import load_picker, write_picker
from picksort.workflows.picking.options import PickOptions
from picksort.workflows.runner import Runner, Skipped

_PREVIEWS = 3
_BINS = np.linspace(0, 1, 51)


@dataclass(frozen=True, kw_only=True)
class PickFiles:
    """What a picking job writes."""

    out: PathLike | None = None
    """The picks, as ``.csv`` or ``.star``. A picture goes beside them."""
    save_model: PathLike | None = None
    overwrite: bool = False

    @property
    def picture(self) -> Path | None:
        """Where the picture of the picks goes."""
        return None if self.out is None else Path(self.out).with_name(f"{Path(self.out).stem}_preview.png")


@dataclass(frozen=True)
class ImagePicks:
    """One image's picks, best first, weak ones included."""

    xy: np.ndarray
    scores: np.ndarray
    diameter: float
    """In this image's pixels."""
    thumbnail: tuple[np.ndarray, float] | None = None


@dataclass(frozen=True)
class PickResult:
    """The picks of a job, and how they came about."""

    picks: pd.DataFrame
    """``image``, ``x``, ``y`` and ``score``."""
    model: PickingModel
    images: list[Ref]
    """Those that were picked."""
    skipped: list[Skipped]

    def figures(self) -> dict[str, Any]:
        """The counts, and the settings that were used."""
        settings = ("method", "diameter", "contrast", "threshold", "margin", "spacing")
        counts = {"picks": len(self.picks), "images": len(self.images)}
        return counts | {name: getattr(self.model, name) for name in settings}


def pick(
    images: Images,
    examples: Examples | None = None,
    *,
    model: PathLike | PickingModel | None = None,
    out: PathLike | None = None,
    save_model: PathLike | None = None,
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
    out, save_model, overwrite
        Files to write, if any, and whether they may replace files that picksort did not write.
    **options
        The fields of ``PickOptions``: ``diameter``, ``method``, ``threshold``, ``keep_all``, ``margin``, ...

    Returns
    -------
    A table of ``image``, ``x``, ``y`` and ``score``. Its ``attrs`` hold the settings that were used and the
    ``skipped`` images, each of which also gives a warning.
    """
    files = PickFiles(out=out, save_model=save_model, overwrite=overwrite)
    result = run_picking(images, examples, model, PickOptions(**options), files, progress)
    for item in result.skipped:
        warnings.warn(f"Skipped {item}", stacklevel=2)
    result.picks.attrs = result.figures() | {
        "skipped": {item.ref.image: item.reason for item in result.skipped}
    }
    return result.picks


def run_picking(
    images: Images,
    examples: Examples | None,
    model: PathLike | PickingModel | None,
    options: PickOptions,
    files: PickFiles,
    progress: Progress = silent,
) -> PickResult:
    """``pick``, giving the model and the skipped images as well as the table."""
    if examples is not None and model is not None:
        raise PicksortError("Give --examples or --model, not both.")
    runner = Runner(open_images(images, options.pixel_size), progress)
    with Outputs(files.overwrite) as outputs:
        outputs.check(files.save_model, files.picture)
        if files.out is not None:
            outputs.check(*picks_files(files.out, runner.images.names))
        if model is None:
            model = learn(
                runner, None if examples is None else read_examples(examples, runner.images), options
            )
        else:
            model = _carried_over(model, runner, options)
        changes = {name: getattr(options, name) for name in ("threshold", "margin", "spacing")}
        model = replace(model, **{name: value for name, value in changes.items() if value is not None})
        result, panels, histogram = _pick_all(runner, model, options, files.out is not None)
        if files.save_model is not None:
            write_picker(model, outputs.stage(files.save_model))
        if files.out is not None and files.picture is not None:
            write_picks(result.picks, files.out, outputs, [ref.image for ref in result.images])
            save_figure(picks_figure(panels, _BINS, histogram, model.threshold), outputs.stage(files.picture))
    return result


def _carried_over(source: PathLike | PickingModel, runner: Runner, options: PickOptions) -> PickingModel:
    """A saved model, set to the diameter that its particles have in these images."""
    model = source if isinstance(source, PickingModel) else load_picker(source, options.device)
    for name in ("method", "contrast"):
        if getattr(options, name) not in (None, getattr(model, name)):
            raise PicksortError(f"The model's {name} is {getattr(model, name)}; --{name} cannot change that.")
    pixel_size = first_pixel_size(runner)
    if options.diameter is not None:
        return replace(
            model, diameter=diameter_in_pixels(options.diameter, pixel_size), pixel_size=pixel_size
        )
    # Programs write 1 Å when they do not know.
    if pixel_size and model.pixel_size and model.pixel_size != 1 and (pixel_size != 1 or options.pixel_size):
        diameter = diameter_in_pixels(model.diameter * (model.pixel_size / pixel_size), None)
        return replace(model, diameter=diameter, pixel_size=pixel_size)
    return model


def _pick_image(
    model: PickingModel, size: Size | None, shown: set[Ref], ref: Ref, image: Image
) -> ImagePicks:
    if size is not None:
        model = replace(model, diameter=diameter_in_pixels(size, image.pixel_size))
    scan = model.scan(image.pixels)
    picture = thumbnail(image.pixels, model.diameter) if ref in shown else None
    return ImagePicks(scan.xy, scan.scores, model.diameter, picture)


def pick_each(
    runner: Runner, model: PickingModel, size: Size | None = None, shown: Sequence[Ref] = ()
) -> Iterator[tuple[Ref, ImagePicks]]:
    """Each image's picks as they come. A ``size`` in Å follows each image's pixel size."""
    return runner.map(partial(_pick_image, model, size, set(shown)), "Picking")


def picks_table(found: dict[Ref, ImagePicks]) -> pd.DataFrame:
    """Several images' picks as one table."""
    counts = [len(own.scores) for own in found.values()]
    table = refs_to_table(found).take(np.repeat(np.arange(len(found)), counts)).reset_index(drop=True)
    x, y = np.concatenate([own.xy for own in found.values()]).T
    return table.assign(x=x, y=y, score=np.concatenate([own.scores for own in found.values()]))


def _pick_all(
    runner: Runner, model: PickingModel, options: PickOptions, preview: bool
) -> tuple[PickResult, list[Panel], np.ndarray]:
    """The result, the images to show, and the histogram of all scores."""
    refs = runner.images.refs
    shown = [refs[int(index)] for index in np.linspace(0, len(refs) - 1, _PREVIEWS)] if preview else []
    found, panels, histogram = {}, [], np.zeros(len(_BINS) - 1, dtype=int)
    for ref, own in pick_each(runner, model, options.diameter, shown):
        histogram += np.histogram(own.scores, _BINS)[0]
        strong = own.scores >= model.threshold
        kept = np.ones_like(strong) if options.keep_all else strong
        found[ref] = ImagePicks(own.xy[kept], own.scores[kept], own.diameter)
        if own.thumbnail is not None:
            panels.append(Panel(str(ref), *own.thumbnail, own.xy[strong], own.diameter))
    return PickResult(picks_table(found), model, list(found), runner.skipped), panels, histogram
