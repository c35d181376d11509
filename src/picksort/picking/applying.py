"""Applying a picking model to images, and gathering what it finds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.reference import Ref, refs_to_table
from picksort.core.sizes import Size
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.io.images import Image
from picksort.picking.methods.model import PickingModel
from picksort.picking.plots.picks import Panel, thumbnail
from picksort.picking.train import diameter_in_pixels

BINS = np.linspace(0, 1, 51)
"""Of the histogram of scores."""


@dataclass(frozen=True)
class ImagePicks:
    """One image's picks, best first, weak ones included."""

    xy: np.ndarray
    scores: np.ndarray
    diameter: float
    """In this image's pixels."""
    thumbnail: tuple[np.ndarray, float] | None = None

    def above(self, threshold: float) -> "ImagePicks":
        """Those that reach a score, without the thumbnail."""
        kept = self.scores >= threshold
        return ImagePicks(self.xy[kept], self.scores[kept], self.diameter)


@dataclass(frozen=True)
class PickImage:
    """The runner's work for one image. It travels to a worker as arrays, and runs on that worker's device."""

    model: PickingModel
    size: Size | None = None
    """A size in Å follows each image's pixel size."""
    shown: tuple[Ref, ...] = ()
    """The images to make a thumbnail of."""
    device: str = "auto"

    def __call__(self, ref: Ref, image: Image) -> ImagePicks:
        model = self.model
        if self.size is not None:
            model = replace(model, diameter=diameter_in_pixels(self.size, image.pixel_size))
        scan = model.scan(image.pixels)
        picture = thumbnail(image.pixels, model.diameter) if ref in self.shown else None
        return ImagePicks(scan.xy, scan.scores, model.diameter, picture)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (*self.model.to_arrays(), self.size, self.shown, self.device)


def _arrived(
    settings: dict[str, Any],
    arrays: dict[str, np.ndarray],
    size: Size | None,
    shown: tuple[Ref, ...],
    device: str,
) -> PickImage:
    return PickImage(PickingModel.from_arrays(settings, arrays, choose_device(device)), size, shown, device)


def pick_each(
    runner: Runner, model: PickingModel, size: Size | None = None
) -> Iterator[tuple[Ref, ImagePicks]]:
    """Each image's picks as they come."""
    return runner.map(PickImage(model, size), "Picking")


def picks_table(found: Mapping[Ref, ImagePicks]) -> pd.DataFrame:
    """Several images' picks as one table."""
    counts = [len(own.scores) for own in found.values()]
    table = refs_to_table(found).take(np.repeat(np.arange(len(found)), counts)).reset_index(drop=True)
    x, y = np.concatenate([np.empty((0, 2)), *(own.xy for own in found.values())]).T
    return table.assign(x=x, y=y, score=np.concatenate([[], *(own.scores for own in found.values())]))


@dataclass
class Harvest:
    """What a job keeps of each image: its picks, its histogram of all scores, and perhaps a picture."""

    threshold: float
    keep_all: bool
    found: dict[Ref, ImagePicks] = field(default_factory=dict)
    histograms: dict[Ref, np.ndarray] = field(default_factory=dict)
    panels: dict[Ref, Panel] = field(default_factory=dict)

    def add(self, ref: Ref, own: ImagePicks) -> None:
        """Take an image's picks, in place of any earlier ones."""
        self.found[ref] = own.above(0 if self.keep_all else self.threshold)
        self.histograms[ref] = np.histogram(own.scores, BINS)[0]
        if own.thumbnail is not None:
            self.panels[ref] = Panel(str(ref), *own.thumbnail, own.above(self.threshold).xy, own.diameter)

    def drop(self, ref: Ref) -> bool:
        """Forget an image, and say whether it was known."""
        self.histograms.pop(ref, None)
        self.panels.pop(ref, None)
        return self.found.pop(ref, None) is not None

    @property
    def count(self) -> int:
        """The number of picks."""
        return sum(len(own.scores) for own in self.found.values())

    def tables(self, images_each: int = 50) -> Iterator[pd.DataFrame]:
        """The picks as tables of a few images each, which take far less memory than one table of all."""
        refs = list(self.found)
        for start in range(0, max(len(refs), 1), images_each):
            yield picks_table({ref: self.found[ref] for ref in refs[start : start + images_each]})
