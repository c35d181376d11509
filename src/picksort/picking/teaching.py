"""From a lesson to a finished model, with or without examples."""

from dataclasses import replace

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress
from picksort.imaging.resample import shrink, to_shrunk
from picksort.picking.blob import BlobPicker
from picksort.picking.calibration import Calibration, Peaks, calibrate, held_out_ranks, likely_count
from picksort.picking.picker import Contrast, Lesson, Marked, Picker

_LIKELY, _UNLIKELY = 0.5, (1.4, 4.0)


def _staged(progress: Progress, stage: str) -> Progress:
    """Report a picker's progress under another name."""
    return lambda _, done, total: progress(stage, done, total)


def teach(picker: Picker, lesson: Lesson, margin: float) -> Calibration:
    """Fit a picker to the user's examples, and calibrate its scores."""
    picker.fit(lesson)
    counting = replace(lesson, progress=_staged(lesson.progress, "Counting"))
    count = likely_count(held_out_ranks(picker, counting, margin))
    return calibrate(_refined(picker, lesson, margin, count).heights, count, 1 / np.sqrt(lesson.count))


def _refined(picker: Picker, lesson: Lesson, margin: float, count: float) -> Peaks:
    """Let a picker learn from its own peaks, of which about ``count`` are particles; give its final peaks.

    Those near the cut could be either, and are left out.
    """
    peaks = Peaks.of(picker, lesson, margin)
    if type(picker).refine is Picker.refine:
        return peaks
    likely = peaks.by_image(slice(round(_LIKELY * count)), len(lesson.images))
    unlikely = peaks.by_image(slice(*(round(share * count) for share in _UNLIKELY)), len(lesson.images))
    picker.refine(replace(lesson, progress=_staged(lesson.progress, "Refining")), likely, unlikely)
    return Peaks.of(picker, lesson, margin)


def self_teach(picker: Picker, lesson: Lesson, margin: float) -> tuple[Calibration, Contrast]:
    """Fit a picker with the blob picker's clearest finds as examples. Also says which contrast they have."""
    factor = max(1.0, picker.diameter / BlobPicker.working_diameter)
    blob = BlobPicker(picker.diameter / factor, picker.device) if picker.needs_examples else picker
    assert isinstance(blob, BlobPicker)
    small = [
        Marked(shrink(m.image.numpy(), factor), m.examples, to_shrunk(m.junk, factor)) for m in lesson.images
    ]
    small_lesson = replace(lesson, images=small)
    blob.fit(small_lesson)
    peaks = Peaks.of(blob, small_lesson, margin)
    count = max(int((peaks.heights > 0).sum() * 0.5), 1)
    if picker.needs_examples:
        chosen = peaks.by_image(slice(count // 10, int(count * 0.7)), len(small))
        images = [
            replace(m, examples=(own + 0.5) * factor - 0.5)
            for m, own in zip(lesson.images, chosen, strict=True)
        ]
        lesson = replace(lesson, images=images)
        if lesson.count < 3:
            raise PicksortError("Too few objects of this diameter stand out to learn from. Give --examples.")
        picker.fit(lesson)
        peaks = _refined(picker, lesson, margin, count)
    return calibrate(peaks.heights, count, 1.0), blob.contrast
