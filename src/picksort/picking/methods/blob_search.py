"""Finding the size and the contrast of objects with no examples.

At each of many sizes, an image is compared with a disc. Noise gives as many pits as peaks, and as deep;
objects add to one side only, and most at their own size.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import map_coordinates
from scipy.spatial import cKDTree

from picksort.imaging.peaks import find_peaks
from picksort.imaging.resample import blur, from_shrunk
from picksort.picking.methods.blob import disc_kernel, filtered
from picksort.picking.methods.picker import Contrast
from picksort.picking.methods.size_check import FAINT_DIAMETER

_DISCS = (8.0, 10.1, 12.7)
"""Diameters in the pixels of each halving of an image."""
_SMALLER_DISCS = (5.0, 6.3)
"""These are tried only on the image itself, and only if the objects are said to be so small."""
_SIDE = 640
"""Of each halving, a square of this side is searched."""
_FEWEST = 6
_RIDGE = 0.75
_SIGNIFICANT, _SIGNIFICANT_IF_GIVEN = 4.2, 3.3
"""In standard errors. Chance has more tries when the size is open."""
_GIVEN_RANGE = (0.6, 1.35)
_BRIGHT_ODDS = 0.5
"""Most objects on a grainy ground are dark, and the gaps between them are bright."""
_SPARSE, _ALIKE, _VARIED = 0.08, 0.15, 0.4
"""Limits on a population's ``density``, ``cliff`` and ``variety``."""
_FAINT_DENSITY = 0.5
"""That of a well covered grid."""
_RIVAL = 0.3
"""A second population is reported if its merit is this share of the first's."""


@dataclass(frozen=True)
class Spots:
    """The peaks, or the pits, that one disc finds in some images, best first."""

    image: np.ndarray
    positions: np.ndarray
    """``(n, 2)`` ``(y, x)``."""
    heights: np.ndarray
    """Against the spread around each, so that rough ground and edges do not lead."""
    strengths: np.ndarray
    """Against the spread of the whole image."""

    def __getitem__(self, rows: np.ndarray | slice) -> "Spots":
        return Spots(*(column[rows] for column in vars(self).values()))

    def apart_from(self, others: "Spots", distance: float) -> "Spots":
        """Those that are not within a distance of any of the others."""
        own, theirs = (np.column_stack([s.image * 2 * distance, s.positions]) for s in (self, others))
        return self[cKDTree(theirs).query(own, distance_upper_bound=distance)[0] > distance]


@dataclass(frozen=True)
class Scale:
    """What a disc of one diameter finds."""

    diameter: float
    area: float
    """That was searched, in squared diameters."""
    bright: Spots
    dark: Spots


def scales_of(grey: torch.Tensor, number: int, unit: float, tiny: bool) -> list[Scale]:
    """Search the ``(1, h, w)`` image of this ``number`` at all sizes. Lengths are given times ``unit``."""
    scales, discs = [], (_SMALLER_DISCS if tiny else ()) + _DISCS
    while discs := tuple(disc for disc in discs if 3 * disc <= min(grey.shape[1:])):
        top, left = (max(0, (side - _SIDE) // 2) for side in grey.shape[1:])
        part = grey[:, top : top + _SIDE, left : left + _SIDE]
        for disc in discs:
            edge = int(0.6 * disc)
            response = filtered(part - part.mean(), disc_kernel(disc))[:, edge:-edge, edge:-edge]
            around = blur(response.square(), 2 * disc).sqrt()
            relative = (response / around.clamp_min(max(float(around[:, ::4, ::4].median()), 1e-30)))[0]
            spread = max(
                1.48 * float(response[:, ::3, ::3].abs().median()), 1e-3 * float(around.max()), 1e-30
            )
            sides = []
            for sign in (1, -1):
                places, heights = find_peaks(sign * relative, 0.7 * disc, 0.8)
                is_spot = _are_spots(sign * response[0].numpy(), places, disc)
                places, heights = places[is_spot], heights[is_spot]
                strengths = sign * response[0].numpy()[tuple(places.round().astype(int).T)] / spread
                places = from_shrunk(places + np.array([top, left]) + edge, unit)
                sides.append(Spots(np.full(len(places), number), places, heights, strengths))
            scales.append(Scale(disc * unit, response.numel() / disc**2, *sides))
        grey, unit, discs = F.avg_pool2d(grey, 2), 2 * unit, _DISCS
    return scales


def _are_spots(response: np.ndarray, places_yx: np.ndarray, diameter: float) -> np.ndarray:
    """Mask of the peaks that fall away on all sides, unlike those along an edge or a membrane."""
    angles = np.arange(12) * np.pi / 6
    circle = places_yx.T[:, None] + 0.45 * diameter * np.stack([np.sin(angles), np.cos(angles)])[..., None]
    around, top = (map_coordinates(response, at, order=1, mode="nearest") for at in (circle, places_yx.T))
    return (around[:6] + around[6:]).max(axis=0) / 2 < _RIDGE * top


def joined(scales: list[Scale]) -> list[Scale]:
    """Several images' scales as one for each size, the smallest first."""
    steps = np.round(3 * np.log2([scale.diameter for scale in scales]))
    groups = ([scales[index] for index in np.flatnonzero(steps == step)] for step in np.unique(steps))
    return [
        Scale(
            group[0].diameter,
            sum(scale.area for scale in group),
            _pooled([scale.bright for scale in group]),
            _pooled([scale.dark for scale in group]),
        )
        for group in groups
    ]


def _pooled(parts: list[Spots]) -> Spots:
    spots = Spots(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    return spots[np.argsort(-spots.heights, kind="stable")]


@dataclass(frozen=True)
class Population:
    """The objects of one size and contrast, and the evidence that they are any."""

    diameter: float
    contrast: Contrast
    objects: Spots
    density: float
    """Objects for each squared diameter."""
    significance: float
    """By how many standard errors they outnumber the opposite spots that are as high."""
    is_plain: bool
    """Whether a few at least are far stronger than any opposite spot."""
    lead: float
    """By how much they exceed the opposite spots, over how much of the area."""
    cliff: float
    """How much further strength falls just past the objects than among them, in the logarithm."""
    variety: float
    """How far strength falls among them, in the logarithm."""

    @staticmethod
    def of(scale: Scale, contrast: Contrast) -> "Population":
        """Weigh one side of a scale against the other."""
        own, opposite = (scale.bright, scale.dark) if contrast == "bright" else (scale.dark, scale.bright)
        ranks = np.arange(1, len(own.heights) + 1)
        rivals = np.searchsorted(-opposite.heights, -own.heights)
        ratios = np.log(own.heights / np.append(opposite.heights, np.full(len(ranks), 0.8))[: len(ranks)])
        crowding = np.diff(np.minimum(np.append(0, ranks) / scale.area, 0.5) ** 0.75)
        count = int(np.argmax(0.85 * ranks - rivals)) + 1
        strengths = -np.sort(-own.strengths)
        cliff, before_cliff = _cliff(strengths, ratios)
        if cliff > _ALIKE and count / 3 < before_cliff < _SPARSE * scale.area:
            count = before_cliff
        return Population(
            scale.diameter,
            contrast,
            own[: max(count, _FEWEST)],
            density=count / scale.area,
            significance=float(((ranks - rivals) / np.sqrt(ranks + rivals)).max()),
            is_plain=bool(strengths[2] > max(6, 1.5 * opposite.strengths.max(initial=0))),
            lead=float((ratios - 0.3 / np.sqrt(ranks)).clip(0, 0.7) @ crowding),
            cliff=cliff,
            variety=float(np.log(strengths[int(0.1 * count)] / strengths[int(0.7 * count)])),
        )

    @property
    def merit(self) -> float:
        """Copies of one particle are many, lead clearly, and are alike."""
        sure = max(1 - 3 / max(self.significance, 1), 0.3 if self.is_plain else 0.01)
        odds = _BRIGHT_ODDS if self.contrast == "bright" else 1
        return self.lead * sure * odds * (0.5 + float(np.clip(self.cliff, 0, 1)))

    @property
    def is_debris(self) -> bool:
        """Lumps of ice are few, and come in all strengths."""
        return self.density < _SPARSE and self.cliff < _ALIKE and self.variety > _VARIED


def _cliff(strengths: np.ndarray, ratios: np.ndarray) -> tuple[float, int]:
    """The greatest ``Population.cliff`` of falling strengths, and how many come before it.

    ``ratios`` are the logarithms of each rank's height against the opposite side's.
    """
    counts = np.arange(_FEWEST, len(strengths) // 1.5).astype(int)
    counts = counts[ratios[counts // 2] > 0.1]
    if not len(counts):
        return -1.0, 0
    strong, weak, past = (np.log(strengths[(share * counts).astype(int)]) for share in (0.2, 0.75, 1.5))
    cliffs = (weak - past) - (strong - weak) - 0.5 / np.sqrt(counts)
    best = counts[cliffs.argmax()]
    span = np.log(strengths[int(0.75 * best) : int(1.5 * best) + 1])
    return float(cliffs.max()), int(0.75 * best) + int((span > (span[0] + span[-1]) / 2).sum())


@dataclass(frozen=True)
class Finding:
    """The outcome of a search."""

    best: Population
    stands_out: bool
    rival: Population | None = None
    """Objects of a quite different size, which may be the ones wanted."""
    is_guess: bool = False
    """Whether the objects are too faint to show their size or their number."""


def find_objects(scales: list[Scale], diameter: float | None, contrast: Contrast | None) -> Finding | None:
    """The likeliest objects, near a ``diameter`` and of a ``contrast`` if given; None if too few to weigh."""
    low, high = (0, np.inf) if diameter is None else np.multiply(_GIVEN_RANGE, diameter)
    least = _SIGNIFICANT if diameter is None else _SIGNIFICANT_IF_GIVEN
    everything = _populations(scales, contrast)
    allowed = [each for each in everything if low <= each.diameter <= high]
    if not allowed:
        return None
    clear = [each for each in allowed if each.significance > least or each.is_plain]
    best = max(clear or allowed, key=lambda each: each.merit)
    if not clear:
        return Finding(best, stands_out=False)
    beads = max((each for each in clear if _are_beads(each, everything)), key=lambda b: b.cliff, default=None)
    if beads and (best.contrast == "bright" or not _have_one_size(best, everything)):
        return Finding(beads, True, best if _differ(beads, best) else None)
    if best.is_debris:
        return _between_debris(scales, best, diameter)
    rivals = [each for each in clear if _are_others(each, best) and each.merit > _RIVAL * best.merit]
    rivals += [beads] if beads and _are_others(beads, best) else []
    return Finding(best, True, max(rivals, key=lambda each: each.merit, default=None))


def _populations(scales: list[Scale], contrast: Contrast | None) -> list[Population]:
    sides: tuple[Contrast, ...] = (contrast,) if contrast else ("dark", "bright")
    return [
        Population.of(scale, side)
        for scale in scales
        for side in sides
        if len(getattr(scale, side).heights) >= _FEWEST
    ]


def _larger(population: Population, everything: list[Population]) -> list[Population]:
    """Those of the same contrast and about twice the size."""
    return [
        each
        for each in everything
        if each.contrast == population.contrast and 1.8 < each.diameter / population.diameter < 2.2
    ]


def _are_beads(population: Population, everything: list[Population]) -> bool:
    """Whether objects are sparse, dark, alike, and not just parts of larger ones, as gold markers are."""
    if population.contrast == "bright" or population.density > _SPARSE / 2 or population.cliff < _ALIKE:
        return False
    own = np.median(population.objects.heights)
    count = len(population.objects.heights)
    return all(
        np.median(each.objects.heights[:count]) < own / 1.2 for each in _larger(population, everything)
    )


def _have_one_size(population: Population, everything: list[Population]) -> bool:
    """Whether objects are alike and vanish at twice their size. The texture of a section has all sizes."""
    larger = _larger(population, everything)
    return population.cliff > _ALIKE and all(each.lead < 0.25 * population.lead for each in larger)


def _differ(first: Population, second: Population) -> bool:
    return not 0.55 < first.diameter / second.diameter < 1.8


def _are_others(rival: Population, best: Population) -> bool:
    """Whether objects have a quite different size, and are neither parts, groups nor gaps of the best ones."""
    if rival.contrast != best.contrast or not _differ(rival, best):
        return False
    smaller, larger = sorted((rival, best), key=lambda each: each.diameter)
    apart = smaller.objects.apart_from(larger.objects, 0.6 * larger.diameter)
    return len(apart.heights) > 0.4 * len(smaller.objects.heights)


def _between_debris(scales: list[Scale], debris: Population, diameter: float | None) -> Finding:
    """Search again, away from the lumps and their fringes."""
    clean = [
        replace(
            scale,
            bright=scale.bright.apart_from(debris.objects, debris.diameter),
            dark=scale.dark.apart_from(debris.objects, debris.diameter),
        )
        for scale in scales
        if diameter is None or scale.diameter <= _GIVEN_RANGE[1] * diameter
    ]
    clear = [each for each in _populations(clean, debris.contrast) if each.significance > _SIGNIFICANT]
    if not clear:
        return Finding(debris, stands_out=False, rival=debris)
    best, wanted = max(clear, key=lambda each: each.merit), diameter or FAINT_DIAMETER
    if best.diameter > wanted / 2 or (best.cliff > _ALIKE and diameter is None):
        return Finding(best, True, debris if _differ(debris, best) else None)
    # Only specks show, as the cores of faint particles would.
    scale = min(clean, key=lambda each: abs(np.log(each.diameter / wanted)))
    objects = getattr(scale, best.contrast)[: max(round(_FAINT_DENSITY * scale.area), _FEWEST)]
    return Finding(replace(best, diameter=scale.diameter, objects=objects), True, is_guess=True)
