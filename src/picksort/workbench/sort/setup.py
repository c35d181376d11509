"""What the project suggests sorting, before the user has chosen."""

from contextlib import suppress
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.sorting.methods.centring import are_crops, may_be_crop
from picksort.workbench.images.viewer import Viewing
from picksort.workbench.pick.picks import Picking
from picksort.workbench.sort.labels import NOUNS
from picksort.workbench.sort.objects import Sorting

_SAMPLE = 12
_BOX_IN_DIAMETERS, _USUAL_BOX = 1.6, 64


def suggested_plan(sorting: Sorting, picking: Picking, viewing: Viewing) -> dict[str, Any]:
    """The ``source`` and ``box`` that suit, with what there is to sort. For fields without picks, no source."""
    images, picks = picking.in_use(), sum(picking.summary()["counts"].values())
    sample, diameter = _sample(images, viewing), picking.diameter
    labelled = [own for own in NOUNS if own != "picks" and sorting.labels.of(own)]
    source = "picks" if picks else next(iter(labelled), None)
    if source is None and diameter is None and sample and are_crops(sample):
        source = "images"
    return {
        "source": source,
        "box": round(_BOX_IN_DIAMETERS * diameter) if diameter else _USUAL_BOX,
        "largest_box": max((2 * max(pixels.shape[1:]) for pixels in sample), default=None),
        "picks": picks,
        "images": len(images),
    }


def _sample(images: list[int], viewing: Viewing) -> list[np.ndarray]:
    """The pixels of a few images. One large image tells enough."""
    sample: list[np.ndarray] = []
    for image in images[:: len(images) // _SAMPLE or 1][:_SAMPLE]:
        with suppress(PicksortError):
            sample.append(viewing.read(image)[0].pixels)
            if not may_be_crop(sample[-1]):
                break
    return sample
