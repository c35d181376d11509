"""From picks, through 2D classes, to better examples for the picker."""

import numpy as np
import pandas as pd

from picksort.core.progress import Progress, silent
from picksort.core.reference import by_plane
from picksort.io.image_set import Images
from picksort.particles.classes import classes
from picksort.particles.extract import extract
from picksort.particles.keep import keep
from picksort.particles.sizes import WORKING_SIZE

LEAST_PICKS = 60
"""Fewer picks than this make no useful classes."""

_MOST_PICKS, _MOST_IMAGES = 3000, 40


def examples_from_classes(
    images: Images,
    picks: pd.DataFrame,
    diameter_px: float,
    *,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> pd.DataFrame:
    """The examples that ``keep`` gives for these picks, or for those of a few of their images.

    The table is empty if there are fewer than ``LEAST_PICKS``, or if no class is good.
    """
    nothing = picks.iloc[:0].assign(label="")
    if len(picks) < LEAST_PICKS:
        return nothing
    # With sizes in pixels and no CTF, nothing depends on the pixel size, and the images need not have one.
    sample = some_images(picks, seed)
    cut = extract(
        sample, diameter=diameter_px, images=images, rescale=WORKING_SIZE, pixel_size=1, progress=progress
    )
    if len(cut.particles) < LEAST_PICKS:
        return nothing
    found = classes(cut, device=device, seed=seed, progress=progress)
    return keep(found, examples=True).examples if found.table["auto"].any() else nothing


def some_images(picks: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """As many picks as are worth teaching: those of whole images at random, and a random part of the last."""
    rng, planes = np.random.default_rng(seed), list(by_plane(picks.reset_index(drop=True)).values())
    drawn = [
        planes[index].sample(frac=1, random_state=rng)
        for index in rng.permutation(len(planes))[:_MOST_IMAGES]
    ]
    return pd.concat(drawn).head(_MOST_PICKS).sort_index()
