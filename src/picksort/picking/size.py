"""The objects' size: from the examples, or from a search of the images where there are none."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.execution.runner import Runner
from picksort.imaging.defects import fill_border, without_drawings
from picksort.imaging.resample import from_shrunk, shrink, to_shrunk
from picksort.io.images import Image
from picksort.picking.apply import SMALLEST_DIAMETER, magnification
from picksort.picking.examples import Marks
from picksort.picking.methods.blob_search import Finding, Scale, find_objects, joined, scales_of
from picksort.picking.methods.picker import Contrast
from picksort.picking.methods.preparation import repaired
from picksort.picking.methods.profiles import Rings, ring_radii
from picksort.picking.methods.size_check import (
    FAINT_DIAMETER,
    WORKING_DIAMETER,
    SizeSample,
    extent_of_detail,
    is_lost_in_noise,
    length,
)

SEARCHED_IMAGES = 64
_SEARCHED_PIXELS, _FEWEST_SEARCHED = 7_000_000, 3
_MEASURED_IMAGES, _MEASURED_AREA = 30, 3_000_000
_DRAWN_ON = 6_000_000
"""In a larger image, a drawing is too small a part to mislead the search, and is slow to find."""
_USUAL_OBJECT = 16.0
"""In pixels: what hot pixels and drawings are told from while the size is open."""


@dataclass(frozen=True)
class Estimate:
    """A diameter in pixels of the first training image."""

    diameter: float
    other: float | None = None
    """A second one that is plausible."""
    notes: list[str] = field(default_factory=list)


def estimate_diameter(runner: Runner, marks: dict[Ref, Marks], pixel_size: float | None) -> Estimate:
    """The width of the examples' common outline, corrected by their detail, and checked against noise."""
    richest = sorted(marks, key=lambda ref: -len(marks[ref].examples))[:_MEASURED_IMAGES]
    marks = {ref: marks[ref] for ref in richest if len(marks[ref].examples)}
    outline = _outline(runner, marks, pixel_size)
    samples = _samples(runner, marks, outline, pixel_size)
    elongation = length(samples)
    if elongation == 1 and outline < FAINT_DIAMETER / 2 and is_lost_in_noise(samples, outline):
        note = (
            f"The examples share only a spot of {outline:.3g} px, which noise gives nearly as often. It was taken "
            f"for the core of a faint particle of {FAINT_DIAMETER:g} px. Give the diameter if you know it."
        )
        return Estimate(FAINT_DIAMETER, outline, [note])
    diameter = _rounded(outline * (elongation if elongation > 1 else extent_of_detail(samples, outline)))
    return Estimate(diameter, notes=[f"The diameter of {diameter:.4g} px is an estimate from the examples."])


def _rounded(diameter: float) -> float:
    return max(float(f"{diameter:.3g}"), SMALLEST_DIAMETER)


def _outline(runner: Runner, marks: dict[Ref, Marks], pixel_size: float | None) -> float:
    def measure(ref: Ref, image: Image) -> Rings:
        marks[ref].check_inside(ref, image.pixels.shape)
        zoom = magnification(image, pixel_size)
        pixels = shrink(image.pixels, zoom)
        fill_border(pixels)
        pixels -= pixels.mean(dim=(1, 2), keepdim=True)
        pixels /= pixels.std(dim=(1, 2), keepdim=True).clamp_min(1e-30)
        radii = ring_radii(1.5, max(min(pixels.shape[1:]) / 3, 3))
        return Rings.around(pixels, to_shrunk(marks[ref].examples, zoom), radii)

    rings = Rings.joined([part for _, part in runner.run(measure, "Measuring the examples", list(marks))])
    rings.check_row_order()
    return max(rings.diameter(), SMALLEST_DIAMETER)


def _samples(
    runner: Runner, marks: dict[Ref, Marks], diameter: float, pixel_size: float | None
) -> list[SizeSample]:
    working = min(diameter, WORKING_DIAMETER)

    def measure(ref: Ref, image: Image) -> SizeSample:
        own = diameter * magnification(image, pixel_size)
        shrunk = repaired(image.pixels, own, working, drawings=False)
        fill_border(shrunk)
        places = to_shrunk(marks[ref].examples, own / working)
        return SizeSample.of(shrunk, working, places, _MEASURED_AREA / len(marks))

    return [sample for _, sample in runner.run(measure, "Checking the size", list(marks))]


@dataclass(frozen=True)
class Search:
    """What was found in the first images with no examples."""

    finding: Finding
    refs: list[Ref]
    magnifications: list[float]
    """Of those images against the first."""

    def marks(self, first: float = 0.0, last: float = 1.0) -> dict[Ref, Marks]:
        """The objects between two shares of their ranks, as if they had been clicked."""
        objects = self.finding.best.objects
        objects = objects[round(first * len(objects.heights)) : round(last * len(objects.heights))]
        return {
            ref: Marks(from_shrunk(objects.positions[objects.image == number], zoom), np.empty((0, 2)))
            for number, (ref, zoom) in enumerate(zip(self.refs, self.magnifications, strict=True))
            if number in objects.image
        }

    def rivals_in_first(self) -> np.ndarray | None:
        """The ``(n, 2)`` ``(x, y)`` in the first image of the objects of the other size, if it has any."""
        objects = self.finding.rival.objects if self.finding.rival else None
        if objects is None or 0 not in objects.image:
            return None
        return from_shrunk(objects.positions[objects.image == 0], self.magnifications[0])[:, ::-1]


def size_of_finds(runner: Runner, search: Search, pixel_size: float | None) -> Estimate:
    """The diameter of what a search found. Its outline tells that more finely than the best of the discs does."""
    finding, disc = search.finding, search.finding.best.diameter
    other = finding.rival.diameter if finding.rival and finding.stands_out else None
    if finding.stands_out and not finding.is_guess:
        with suppress(PicksortError):
            diameter = estimate_diameter(runner, search.marks(), pixel_size).diameter
            return Estimate(_rounded(np.clip(diameter, disc / 2, 1.4 * disc)), other and _rounded(other))
    return Estimate(_rounded(disc), other and _rounded(other))


def search_images(
    runner: Runner, diameter: float | None, contrast: Contrast | None, pixel_size: float | None
) -> Search:
    """Look for objects in the first images. Lengths are in pixels of this ``pixel_size``."""
    numbers = {ref: number for number, ref in enumerate(runner.images.refs)}

    def search(ref: Ref, image: Image) -> tuple[list[Scale], float, int]:
        zoom = magnification(image, pixel_size)
        own = _USUAL_OBJECT if diameter is None else diameter * zoom
        pixels = without_drawings(image.pixels, own) if image.pixels[0].size < _DRAWN_ON else image.pixels
        grey = repaired(pixels, own, own, drawings=False).mean(dim=0, keepdim=True)
        fill_border(grey)
        return scales_of(grey, numbers[ref], 1 / zoom, tiny=own < 8), zoom, grey.numel()

    scales, zooms, pixels = list[Scale](), np.ones(len(numbers)), 0
    for done, (ref, (own, zoom, size)) in enumerate(
        islice(runner.run(search, "Searching"), SEARCHED_IMAGES), 1
    ):
        scales, zooms[numbers[ref]], pixels = scales + own, zoom, pixels + size
        if pixels >= _SEARCHED_PIXELS and done >= _FEWEST_SEARCHED:
            break
    finding = find_objects(joined(scales), diameter, contrast) if scales else None
    if finding is None:
        raise PicksortError("The images have room for too few objects to learn from. Give `examples`.")
    count = numbers[ref] + 1
    return Search(finding, runner.images.refs[:count], zooms[:count].tolist())
