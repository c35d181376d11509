"""Turning any picker's peak heights into scores from 0 to 1, with 0.5 where picking should stop.

No count is asked for. Examples that a picker never saw are a sample of the particles, so their ranks among all
peaks tell about how many particles there are. Within that range, the cut goes where peaks are scarcest.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d, map_coordinates
from scipy.spatial import cKDTree
from scipy.special import expit, logit

from picksort.picking.methods.margin import edge_distance
from picksort.picking.methods.picker import Lesson, Picker
from picksort.picking.methods.scan import lowered, map_peaks, score_image

_SCARCITY, _JUNK = 2.0, 8.0
"""The weights of a valley's depth, and of the share of junk that passes, against the other evidence."""


@dataclass(frozen=True)
class Calibration:
    """The score of a peak is the logistic function of ``(height - centre) / width``."""

    centre: float
    width: float

    def score(self, heights: np.ndarray) -> np.ndarray:
        """Scores from peak heights."""
        return expit((heights - self.centre) / self.width)

    def height(self, score: float) -> float:
        """The peak height that gets a score."""
        return self.centre + self.width * float(logit(score))


@dataclass(frozen=True)
class Peaks:
    """A picker's peaks on all the images of a lesson, best first."""

    image: np.ndarray
    """The index of each peak's image."""
    positions: np.ndarray
    heights: np.ndarray

    @staticmethod
    def of(picker: Picker, lesson: Lesson, margin: float, sign: int = 1) -> "Peaks":
        """Those of the images or, with a ``sign`` of -1, of their negatives."""
        maps = [score_image(picker, sign * marked.image) for marked in lesson.images]
        return Peaks.on(maps, picker, lesson, margin)

    @staticmethod
    def on(maps: list[torch.Tensor], picker: Picker, lesson: Lesson, margin: float) -> "Peaks":
        """Those of the picker's raw maps that are off foreign ground, and that a margin does not fade much."""
        found = []
        for index, (marked, scores) in enumerate(zip(lesson.images, maps, strict=True)):
            positions, heights = map_peaks(picker, scores, picker.spacing)
            heights = lowered(heights, marked.excess_at(positions), scores)
            inside = edge_distance(positions, marked.image.shape) >= 0.8 * margin * picker.diameter
            inside &= np.isfinite(heights)
            found.append((np.full(inside.sum(), index), positions[inside], heights[inside]))
        image, positions, heights = (np.concatenate(column) for column in zip(*found, strict=True))
        order = np.argsort(-heights, kind="stable")
        return Peaks(image[order], positions[order], heights[order])

    def by_image(self, ranks: slice, count: int) -> list[np.ndarray]:
        """The positions of the peaks in a span of ranks, for each of ``count`` images."""
        return [self.positions[ranks][self.image[ranks] == index] for index in range(count)]

    def ranks(self, marks: list[np.ndarray], radius: float) -> np.ndarray:
        """For each image's marks, the rank from 1 of the best peak within ``radius``; infinite if there is none."""
        ranks = []
        for index, places in enumerate(marks):
            own = np.flatnonzero(self.image == index)
            near = cKDTree(self.positions[own]).query_ball_point(places, radius)
            ranks += [own[min(found)] + 1 if found else np.inf for found in near]
        return np.array(ranks, dtype=float)


@dataclass(frozen=True)
class HeldOut:
    """How each example fared with a picker that learnt from the other half of the examples."""

    ranks: np.ndarray
    """Among all the peaks, from 1; infinite if none is near."""
    beaten: np.ndarray
    """The share of its image that scores lower."""

    @staticmethod
    def of(picker: Picker, lesson: Lesson, margin: float) -> "HeldOut":
        """Rehearse twice with a fitted picker."""
        first = np.arange(lesson.count) % 2 == 0
        ranks, beaten = np.empty((2, lesson.count))
        for held in (first, ~first):
            other, unseen = picker.rehearse(lesson.only(~held)), lesson.only(held).images
            maps = [score_image(other, marked.image) for marked in lesson.images]
            peaks = Peaks.on(maps, other, lesson, margin)
            ranks[held] = peaks.ranks([marked.examples for marked in unseen], picker.diameter / 2)
            pairs = zip(maps, unseen, strict=True)
            beaten[held] = np.concatenate([_beaten(raw, own.examples / picker.stride) for raw, own in pairs])
        return HeldOut(ranks, beaten)

    def beat_chance(self) -> bool:
        """Whether the examples score higher than random places do, by two standard errors."""
        return bool(self.beaten.mean() > 0.5 + 2 / np.sqrt(12 * len(self.beaten)))


def _beaten(raw: torch.Tensor, places: np.ndarray) -> np.ndarray:
    values = np.sort(raw.numpy()[::2, ::2], axis=None)
    return np.searchsorted(values, map_coordinates(raw.numpy(), places.T, order=1, mode="nearest")) / len(
        values
    )


def likely_count(ranks: np.ndarray) -> float:
    """About how many particles there are: were they all ranked first, a sample's mean rank would be half that.

    The worst quarter of the ranks count only as much as the next, since a missed example may rank anywhere.
    """
    ranks = ranks[np.isfinite(ranks)]
    if not len(ranks):
        return 1.0
    return float(np.minimum(ranks, np.quantile(ranks, 0.75)).mean() / 0.469)


def calibrate(
    heights: np.ndarray,
    count: float,
    doubt: float,
    natural_cut: tuple[float, float] | None = None,
    junk_ranks: np.ndarray | None = None,
) -> Calibration:
    """Choose the cut among falling peak ``heights``.

    It weighs: that about ``count`` peaks pass, give or take ``doubt`` in the logarithm; a valley in
    the histogram of heights; the picker's own ``natural_cut``, if it has one; and that junk should not pass.
    """
    if len(heights) < 3 or heights[0] == heights[-1]:
        return Calibration(float(heights.min(initial=1)) / 2, 1.0)
    top = heights[min(round(0.1 * count), len(heights) // 4)]
    # The few that roughness has lowered the furthest would stretch the scale.
    cuts = np.linspace(min(np.quantile(heights, 0.02), top - 1e-6), top, 400)
    passing = np.searchsorted(-heights, -cuts)
    cost = 0.5 * (np.log(np.maximum(passing, 0.5) / count) / doubt) ** 2
    nearby = np.histogram(heights, np.append(cuts, 2 * cuts[-1] - cuts[-2]))[0].astype(float)
    density = gaussian_filter1d(nearby, 16, mode="reflect") * 40 + 1 + 0.02 * count
    banks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    cost += _SCARCITY * np.log(density / banks)
    if natural_cut is not None:
        cost += 0.5 * ((cuts - natural_cut[0]) / natural_cut[1]) ** 2
    if junk_ranks is not None:
        cost += _JUNK * np.searchsorted(np.sort(junk_ranks), passing, side="right") / max(len(junk_ranks), 5)
    centre = float(cuts[cost.argmin()])
    return Calibration(centre, max(float(top - centre) / 2.5, float(cuts[-1] - cuts[0]) / 15))
