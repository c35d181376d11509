"""Dividing particles into two halves that share no noise."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from picksort.core.errors import PicksortError
from picksort.core.wording import counted
from picksort.io.particle_labels import FILAMENT
from picksort.io.particles import COORDINATES_YX, MICROGRAPH, MICROGRAPH_PIXEL_SIZE
from picksort.io.volumes import HALF, read_halves
from picksort.particles.methods.stack import Stack
from picksort.particles.particles import Particles
from picksort.volumes.methods.repeats import deal_groups, linked_groups, repeated_images, same_label

_PIXEL_SIZES = (MICROGRAPH_PIXEL_SIZE, "rlnMicrographOriginalPixelSize")
_NEAR = 0.25
"""In boxes: picks that lie closer may be aligned onto one particle."""


def half_sets(particles: Particles, stack: Stack, seed: int, least: int) -> tuple[np.ndarray, list[str]]:
    """Each particle's half, 0 or 1, as the table gives it or else at random; and notes on any repeats.

    Particles that overlap stay in one half, whatever the table says. Each half needs ``least`` particles.
    """
    groups, given = overlapping_groups(particles, stack), read_halves(particles)
    halves = np.zeros(len(groups), int) if given is None else given.copy()
    dealt = (pd.Series(halves).groupby(groups).transform("nunique") > 1).to_numpy() | (given is None)
    halves[dealt] = deal_groups(groups[dealt], np.random.default_rng([seed, 5]))
    notes = []
    if repeats := len(groups) - groups.max() - 1:
        notes.append(
            f"Found {counted(repeats, 'repeated or overlapping pick')} among the {len(groups):,} particles. Those "
            "that overlap share a half, so that they cannot raise the FSC."
        )
    if given is not None and (moved := (halves != given).sum()):
        notes.append(f"The table's {HALF} put repeats in opposite halves, so it was changed for {moved:,}.")
    if (sizes := np.bincount(halves, minlength=2)).min() < least:
        problem = (
            f"There are too few particles in {particles.path}: the halves hold {sizes[0]} and {sizes[1]}, "
            f"and each needs at least {least}."
        )
        raise PicksortError(" ".join([problem, *notes[:1]]))
    return halves, notes


def overlapping_groups(particles: Particles, stack: Stack) -> np.ndarray:
    """``(n,)``: one number for the copies of an image, for picks of one place, and for a filament's segments."""
    rows = particles.rows
    keys = [particles.members, *([rows.filter([MICROGRAPH, FILAMENT])] if FILAMENT in rows else [])]
    named = [same_label(table.groupby(list(table)).ngroup().to_numpy()) for table in keys]
    pairs = np.concatenate([*named, _near_picks(particles, stack), repeated_images(stack)])
    return linked_groups(pairs, len(rows))


def _near_picks(particles: Particles, stack: Stack) -> np.ndarray:
    """``(pairs, 2)``. Picks at exactly one place are left to their images, since that may be a placeholder."""
    label = next((label for label in _PIXEL_SIZES if label in particles), None)
    if label is None or not all(each in particles.rows for each in (MICROGRAPH, *COORDINATES_YX)):
        return np.zeros((0, 2), int)
    scales = particles.numbers([label]).to_numpy() / (stack.box * stack.pixel_size)
    places = np.c_[
        particles.rows[MICROGRAPH].factorize()[0], particles.numbers(COORDINATES_YX).to_numpy() * scales
    ]
    distinct, firsts = np.unique(places, axis=0, return_index=True)
    return firsts[cKDTree(distinct).query_pairs(_NEAR, output_type="ndarray")]
