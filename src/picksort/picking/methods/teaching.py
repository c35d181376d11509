"""From a lesson to a fitted picker, its calibration and its reliability, with or without examples."""

from dataclasses import replace

import numpy as np

from picksort.core.progress import Progress
from picksort.picking.methods.calibration import Calibration, HeldOut, Peaks, calibrate, likely_count
from picksort.picking.methods.doubt import Reliability, counts, noise_share
from picksort.picking.methods.picker import Lesson, Picker

# Spans of ranks, as shares of the estimated count.
_LIKELY, _UNLIKELY = 0.45, (1.4, 4.0)
_CLEARER = 0.6
"""The share of a search's finds that stand in for examples."""
_BLIND_DOUBT = 0.45
_MOST_MISSED, _BEARABLE_NOISE = 2.2, 0.15


def _staged(progress: Progress, stage: str) -> Progress:
    """Report a picker's progress under another name."""
    return lambda _, done, total: progress(stage, done, total)


def teach(picker: Picker, lesson: Lesson, margin: float) -> tuple[Calibration, Reliability]:
    """Fit a picker to the user's examples, and calibrate its scores."""
    picker.fit(lesson)
    held_out = HeldOut.of(picker, replace(lesson, progress=_staged(lesson.progress, "Counting")), margin)
    count = likely_count(held_out.ranks)
    doubt = float(np.hypot(0.13, 0.6 / np.sqrt(lesson.count)))
    peaks = _refined(picker, lesson, margin, count)
    junk = peaks.ranks([marked.junk for marked in lesson.images], picker.diameter / 2)
    calibration = calibrate(peaks.heights, count, doubt, picker.natural_cut, junk)
    found = float(np.mean(held_out.ranks <= (peaks.heights >= calibration.centre).sum()))
    inverted = Peaks.of(picker, lesson, margin, sign=-1)
    return calibration, _reliability(
        picker, lesson, peaks, inverted, calibration, found, held_out.beat_chance()
    )


def self_teach(
    picker: Picker, lesson: Lesson, margin: float, stands_out: bool
) -> tuple[Calibration, Reliability]:
    """Fit a picker to a lesson whose examples are all that a search found, each image's best first."""
    count = lesson.count
    ranks = np.concatenate(
        [np.linspace(0, 1, len(marked.examples), endpoint=False) for marked in lesson.images]
    )
    lesson = lesson.only(ranks < _CLEARER)
    picker.fit(lesson)
    peaks, cut = _refined(picker, lesson, margin, count), picker.natural_cut
    if cut is not None:  # It learnt from the clearest particles, so ordinary ones score lower.
        cut = (cut[0] - 0.6 * cut[1], 0.7 * cut[1])
    inverted = Peaks.of(picker, lesson, margin, sign=-1)
    # A disc misses many faint objects. They are taken for as long as few of the picks would be noise.
    ranks = np.arange(1, min(len(peaks.heights), round(_MOST_MISSED * count)) + 1)
    rivals = np.searchsorted(-inverted.heights, -peaks.heights[ranks - 1])
    clean = ranks[noise_share(ranks, rivals, lesson.area / picker.diameter**2) < _BEARABLE_NOISE]
    taken = clean.max(initial=count)
    if apart := _count_above_gap(peaks.heights[: taken + 1], count):
        taken, cut = apart, None
    calibration = calibrate(peaks.heights, taken, _BLIND_DOUBT, cut)
    return calibration, _reliability(picker, lesson, peaks, inverted, calibration, None, stands_out)


def _count_above_gap(heights: np.ndarray, count: int) -> int:
    """How many of these falling heights lie above a gap that is wider than their own spread; 0 if none does.

    What lies below such a gap is not more of the ``count`` objects that a search found, but their fringes.
    """
    spreads = heights[:1] - heights[:-1]
    above = np.flatnonzero(-np.diff(heights) > spreads) + 1
    return int(next(iter(above[above >= _CLEARER * count]), 0))


def _refined(picker: Picker, lesson: Lesson, margin: float, count: float) -> Peaks:
    """Let a picker learn from its own peaks, of which about ``count`` are particles; give its final peaks.

    Those near the cut could be either, and are left out.
    """
    refining = replace(lesson, progress=_staged(lesson.progress, "Refining"))
    peaks = Peaks.of(picker, lesson, margin)
    for _ in range(picker.refinements(lesson)):
        likely = peaks.by_image(slice(round(_LIKELY * count)), len(lesson.images))
        unlikely = peaks.by_image(slice(*(round(share * count) for share in _UNLIKELY)), len(lesson.images))
        picker.refine(refining, likely, unlikely)
        peaks = Peaks.of(picker, lesson, margin)
    picker.finish()
    return peaks


def _reliability(
    picker: Picker,
    lesson: Lesson,
    peaks: Peaks,
    inverted: Peaks,
    calibration: Calibration,
    found: float | None,
    stands_out: bool,
) -> Reliability:
    return Reliability(
        found=found,
        stands_out=stands_out,
        real=counts(calibration.score(peaks.heights)).tolist(),
        inverted=counts(calibration.score(inverted.heights)).tolist(),
        area=lesson.area / picker.diameter**2,
    )
