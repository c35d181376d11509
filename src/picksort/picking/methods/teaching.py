"""From a lesson to a finished model, with or without examples."""

from dataclasses import replace

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress
from picksort.imaging.resample import from_shrunk, shrink
from picksort.picking.methods.blob import BlobPicker
from picksort.picking.methods.calibration import Calibration, Peaks, calibrate, held_out_ranks, likely_count
from picksort.picking.methods.picker import Contrast, Lesson, Picker

# Spans of ranks, as shares of the estimated count.
_LIKELY, _UNLIKELY, _STAND_INS = 0.45, (1.4, 4.0), (0.05, 0.6)
_BLIND_DOUBT = 0.6


def _staged(progress: Progress, stage: str) -> Progress:
    """Report a picker's progress under another name."""
    return lambda _, done, total: progress(stage, done, total)


def teach(picker: Picker, lesson: Lesson, margin: float) -> Calibration:
    """Fit a picker to the user's examples, and calibrate its scores."""
    picker.fit(lesson)
    counting = replace(lesson, progress=_staged(lesson.progress, "Counting"))
    count = likely_count(held_out_ranks(picker, counting, margin))
    doubt = float(np.hypot(0.13, 0.6 / np.sqrt(lesson.count)))
    peaks = _refined(picker, lesson, margin, count)
    junk = peaks.ranks([marked.junk for marked in lesson.images], picker.diameter / 2)
    return calibrate(peaks.heights, count, doubt, picker.natural_cut, junk)


def _refined(picker: Picker, lesson: Lesson, margin: float, count: float) -> Peaks:
    """Let a picker learn from its own peaks, of which about ``count`` are particles; give its final peaks.

    Those near the cut could be either, and are left out.
    """
    peaks = Peaks.of(picker, lesson, margin)
    likely = peaks.by_image(slice(round(_LIKELY * count)), len(lesson.images))
    unlikely = peaks.by_image(slice(*(round(share * count) for share in _UNLIKELY)), len(lesson.images))
    learnt = picker.refine(replace(lesson, progress=_staged(lesson.progress, "Refining")), likely, unlikely)
    return Peaks.of(picker, lesson, margin) if learnt else peaks


def self_teach(picker: Picker, lesson: Lesson, margin: float) -> tuple[Calibration, Contrast]:
    """Fit a picker with the blob picker's clearest finds as examples. Also says which contrast they have."""
    factor = max(1.0, picker.diameter / BlobPicker.working_diameter)
    blob = picker if isinstance(picker, BlobPicker) else BlobPicker(picker.diameter / factor, picker.device)
    small = replace(lesson, images=[replace(m, image=shrink(m.image.numpy(), factor)) for m in lesson.images])
    blob.fit(small)
    peaks = Peaks.of(blob, small, margin)
    count = float(np.clip(blob.count(small), 1, max(0.7 * len(peaks.heights), 1)))
    if picker is not blob:
        # The very strongest are often contamination.
        chosen = peaks.by_image(slice(*(round(share * count) for share in _STAND_INS)), len(small.images))
        pairs = zip(lesson.images, chosen, strict=True)
        lesson = replace(lesson, images=[replace(m, examples=from_shrunk(own, factor)) for m, own in pairs])
        if lesson.count < 3:
            raise PicksortError("Too few objects of this diameter stand out to learn from. Give --examples.")
        picker.fit(lesson)
        peaks = _refined(picker, lesson, margin, count)
    cut = picker.natural_cut
    if cut is not None:  # It learnt from the clearest particles, so ordinary ones score lower.
        cut = (cut[0] - 0.6 * cut[1], 0.7 * cut[1])
    return calibrate(peaks.heights, count, _BLIND_DOUBT, cut), blob.contrast
