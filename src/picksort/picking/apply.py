"""Applying a picking model to images."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.memory import require_memory
from picksort.core.reference import Ref, refs_to_table
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.imaging.device import choose_device
from picksort.io.ctf_tables import CtfSource
from picksort.io.image_set import ImageSet
from picksort.io.images import Image
from picksort.io.journal import Journal
from picksort.particles.ctf_lookup import CtfLookup
from picksort.picking.flags import flags_for
from picksort.picking.methods.model import PickingModel
from picksort.picking.methods.picker import Contrast, Picker
from picksort.picking.plots.preview import SCORE_BINS
from picksort.picking.plots.sample import Picture, Sample

SMALLEST_DIAMETER = 4.0
_BYTES_PER_PIXEL = 16
"""For each pixel at the working scale, while an image is prepared and scored."""


def diameter_in_pixels(size: Size, pixel_size: float | None) -> float:
    """A diameter in an image's pixels, checked."""
    diameter = to_pixels(size, pixel_size)
    if diameter < SMALLEST_DIAMETER:
        raise PicksortError(
            f"A diameter of {diameter:g} px is too small: the least is {SMALLEST_DIAMETER:g} px."
        )
    return diameter


def magnification(image: Image, pixel_size: float | None) -> float:
    """How many of an image's pixels make one of this ``pixel_size``; 1 unless both are known."""
    return pixel_size / image.pixel_size if pixel_size and image.pixel_size else 1.0


def diameter_in(image: Image, size: Size, picker: Picker, pixel_size: float | None = None) -> float:
    """A diameter in one image's pixels, given in Å or in pixels of this ``pixel_size``.

    It is refused if the picker's enlargement would not fit in memory.
    """
    if not in_angstroms(size):
        size = to_pixels(size) * magnification(image, pixel_size)
    diameter = diameter_in_pixels(size, image.pixel_size)
    if (zoom := picker.diameter / diameter) > 1:
        height, width = image.pixels.shape[1:]
        require_memory(
            _BYTES_PER_PIXEL * image.pixels.size * zoom**2,
            f"Finding objects of {diameter:.4g} px in an image of {width} x {height} px",
            "Check `diameter`, or cut the image into parts.",
        )
    return diameter


def sized_for(image: Image, model: PickingModel, size: Size | None) -> PickingModel:
    """The model at one image's scale. A ``size`` in pixels, like the model's own, is at the model's pixel size."""
    return replace(model, diameter=diameter_in(image, size or model.diameter, model.picker, model.pixel_size))


@dataclass(frozen=True)
class ImagePicks:
    """One image's picks, best first."""

    xy: np.ndarray
    scores: np.ndarray
    diameter: float
    """In this image's pixels."""
    histogram: np.ndarray
    """Of all its scores, weak ones included."""
    sample: Sample | None = None
    masked: float = 0.0
    """The share of the image that is unlike the examples' ground."""
    is_noise: bool = False
    is_unlike: bool = False
    """These two are as in ``Scan``."""

    @property
    def flags(self) -> list[str]:
        """Why its picks deserve a look, if they do."""
        return flags_for(self.masked, self.is_noise, self.is_unlike)

    def above(self, threshold: float) -> "ImagePicks":
        """Those that reach a score."""
        kept = self.scores >= threshold
        return replace(self, xy=self.xy[kept], scores=self.scores[kept])


@dataclass(frozen=True)
class PickImage:
    """The runner's work for one image: all its picks, weak ones included.

    It travels to a worker as arrays, and runs on that worker's device.
    """

    model: PickingModel
    size: Size | None = None
    shown: tuple[Ref, ...] = ()
    """The images to keep a sample of, for the preview."""
    device: str = "auto"

    def __call__(self, ref: Ref, image: Image) -> ImagePicks:
        model = sized_for(image, self.model, self.size)
        scan = model.scan(image.pixels)
        sample = Sample.of(image.pixels, scan, model.diameter, model.factor) if ref in self.shown else None
        histogram, masked = np.histogram(scan.scores, SCORE_BINS)[0], float(scan.mask.mean())
        return ImagePicks(
            scan.xy, scan.scores, model.diameter, histogram, sample, masked, scan.is_noise, scan.is_unlike
        )

    def journal(self) -> Journal:
        """Where an interrupted job keeps each image's picks. Another threshold can use them too."""
        settings, arrays = replace(self.model, threshold=0).to_arrays()
        values = {name: array.tobytes() for name, array in arrays.items()}
        return Journal(
            ("picks", json.dumps([settings, self.size], sort_keys=True), values),
            [ImagePicks, Sample, Picture],
        )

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


def picks_table(found: Mapping[Ref, ImagePicks], contrast: Contrast) -> pd.DataFrame:
    """Several images' picks as one table. An image's rows share one name, as copies would fill the memory."""
    rows = np.repeat(np.arange(len(found)), [len(own.scores) for own in found.values()])
    table = refs_to_table(found).astype({"image": object}).take(rows).reset_index(drop=True)
    x, y = np.concatenate([np.empty((0, 2)), *(own.xy for own in found.values())]).T
    scores = np.concatenate([[], *(own.scores for own in found.values())])
    diameters = np.round([own.diameter for own in found.values()], 2)[rows]
    contrasts = pd.Series([contrast], dtype=object).repeat(len(rows)).reset_index(drop=True)
    return table.assign(x=x, y=y, score=scores, diameter=diameters, contrast=contrasts)


@dataclass(frozen=True, kw_only=True)
class PhaseFlipped(ImageSet):
    """Images that are phase-flipped as they are read. One whose fit failed, or that has none, cannot be read."""

    lookup: CtfLookup

    @staticmethod
    def of(images: ImageSet, ctf: CtfSource, others: Iterable[str] = ()) -> "PhaseFlipped":
        """The same images, flipped by a CTF table. ``others`` are further images that may be read."""
        own = {field.name: getattr(images, field.name) for field in fields(ImageSet) if field.init}
        names = dict.fromkeys([*images.names, *others])
        return PhaseFlipped(**own, lookup=CtfLookup(ctf, names, pixel_size=images.pixel_size))

    def read(self, ref: Ref) -> Image:
        return self.lookup.flipped(ref, super().read(ref))

    def notes(self) -> list[str]:
        return [*super().notes(), *self.lookup.notes]

    def identity(self, ref: Ref) -> tuple[object, ...]:
        try:
            return *super().identity(ref), self.lookup.row(ref.image)
        except BadImageError as error:
            return ref, str(error)
