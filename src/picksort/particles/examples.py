"""Closing the loop in memory: from picks, through 2D classes, to better examples for the picker."""

from functools import partial

import numpy as np
import pandas as pd

from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref, by_plane
from picksort.execution.runner import Runner
from picksort.imaging.device import choose_device
from picksort.io.image_set import Images, open_images
from picksort.io.images import Image
from picksort.io.picks import JUNK
from picksort.particles.methods.classify import ClassSettings, classify
from picksort.particles.methods.extraction import extract_boxes
from picksort.particles.methods.quality import clear_junk, worth_keeping
from picksort.particles.methods.stack import Stack
from picksort.particles.micrographs import grey

LEAST_PICKS = 60
"""Fewer picks than this make no useful classes."""

_MOST_PICKS, _MOST_IMAGES = 3000, 200
_BOX, _MASK = 1.5, 1.12
"""In diameters."""
_SIZE, _SMALLEST_BOX = 48, 16
_PER_CLASS, _CLASSES = 70, (3, 30)


def examples_from_classes(
    images: Images,
    picks: pd.DataFrame,
    diameter_px: float,
    *,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Cut picks out, sort them into classes, and keep the good ones. No pixel size or CTF is needed.

    Gives the rows of the kept picks, recentred and with an empty ``label``, and of the clear rejects, labelled
    ``junk``; each has its ``quality``. Of very many picks, those of a random few images are used. The table is
    empty if there are fewer than ``LEAST_PICKS``, or if no class is good.
    """
    nothing = picks.iloc[:0].assign(label="", quality=0.0)
    if len(picks) < LEAST_PICKS:
        return nothing
    planes = _sampled(by_plane(picks), np.random.default_rng(seed))
    box = max(_SMALLEST_BOX, 2 * round(_BOX * diameter_px / 2))
    size, runner = min(box, _SIZE), Runner(open_images(images), progress)
    centres = {ref: rows[["y", "x"]].to_numpy().round() for ref, rows in planes.items()}
    cut = dict(runner.map(partial(_cut, centres, box, size), "Cutting out", list(planes)))
    rows = pd.concat([planes[ref] for ref in cut], ignore_index=True)
    if len(rows) < LEAST_PICKS:
        return nothing
    settings = ClassSettings(int(np.clip(len(rows) // _PER_CLASS, *_CLASSES)), size * _MASK / _BOX, seed=seed)
    found = classify(Stack.of(np.concatenate(list(cut.values()))), settings, choose_device(device), progress)
    quality = found.quality[found.labels]
    kept, junk = worth_keeping(quality, found.fits), clear_junk(quality, found.fits)
    if not kept.any():
        return nothing
    rows[["y", "x"]] = (rows[["y", "x"]].round() + found.offsets_yx * kept[:, None] * box / size).round(2)
    rows = rows.assign(label=np.where(junk, JUNK, ""), quality=(quality * found.fits).round(3))
    return rows[kept | junk].reset_index(drop=True)


def _sampled(planes: dict[Ref, pd.DataFrame], rng: np.random.Generator) -> dict[Ref, pd.DataFrame]:
    """Whole images at random until there are enough picks, with a random part of the last."""
    refs, chosen, room = list(planes), {}, _MOST_PICKS
    for index in rng.permutation(len(refs))[:_MOST_IMAGES]:
        rows = planes[refs[index]]
        chosen[refs[index]] = rows if len(rows) <= room else rows.sample(room, random_state=rng)
        if (room := room - len(rows)) <= 0:
            break
    return {ref: chosen[ref] for ref in refs if ref in chosen}


def _cut(centres: dict[Ref, np.ndarray], box: int, size: int, ref: Ref, image: Image) -> np.ndarray:
    return extract_boxes(grey(image), centres[ref], box, size)
