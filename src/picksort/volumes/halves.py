"""Splitting particles into two independent halves."""

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.particles import ParticleTable
from picksort.io.volumes import read_halves


def random_halves(identities: np.ndarray, seed: int) -> np.ndarray:
    """0 or 1 for each row. Rows of one identity fall in the same half, or the halves would share their noise."""
    numbers, distinct = pd.factorize(identities)
    return np.random.default_rng([seed, 5]).permutation(len(distinct))[numbers] % 2


def halves_of(particles: ParticleTable, seed: int, least: int) -> tuple[np.ndarray, bool]:
    """Each particle's half, and whether the file gave it. Each half must have ``least`` particles."""
    given, members = read_halves(particles), particles.members
    halves = (
        random_halves(members.groupby(["stack", "index"]).ngroup().to_numpy(), seed)
        if given is None
        else given
    )
    if (sizes := np.bincount(halves, minlength=2)).min() < least:
        raise PicksortError(
            f"{particles.path} has too few particles: its halves hold {sizes[0]} and {sizes[1]}, "
            f"and each needs at least {least}."
        )
    return halves, given is not None
