"""What the project suggests sorting, before the user has chosen."""

from contextlib import suppress
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.sorting.methods.centring import are_crops, may_be_crop
from picksort.workbench.images.viewer import Viewing
from picksort.workbench.pick.picks import Picking
from picksort.workbench.sort.labels import Source
from picksort.workbench.sort.objects import Sorting

_SAMPLE = 12
_BOX_IN_DIAMETERS, _USUAL_BOX = 1.6, 64


def suggested_plan(sorting: Sorting, picking: Picking, viewing: Viewing) -> dict[str, Any]:
    """The ``source`` and ``box`` that suit, and the number of ``picks``. For fields without picks, no source."""
    images, counts = sorting.images(), picking.summary()["counts"]
    picks = sum(counts.get(image, 0) for image in images)
    labelled: list[Source] = [own for own in ("images", "windows") if sorting.labels.of(own)]
    source: Source | None = "picks" if picks else next(iter(labelled), None)
    if source is None and picking.diameter is None and _are_single_objects(images, viewing):
        source = "images"
    box = round(_BOX_IN_DIAMETERS * picking.diameter) if picking.diameter else _USUAL_BOX
    return {"source": source, "box": box, "picks": picks, "images": len(images)}


def _are_single_objects(images: list[int], viewing: Viewing) -> bool:
    sample: list[np.ndarray] = []
    for image in images[:: len(images) // _SAMPLE or 1][:_SAMPLE]:
        with suppress(PicksortError):
            sample.append(viewing.read(image)[0].pixels)
            if not may_be_crop(sample[-1]):
                return False
    return bool(sample) and are_crops(sample)
