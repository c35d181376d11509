"""The union of several sets of picks. Nothing here depends on the order or the names of the sets.

``picks`` is one table of them all, with ``set``, ``image``, ``x``, ``y`` and the particles' ``diameter`` in that
image's pixels, and then the ``object`` that each belongs to.
"""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from picksort.core.scoring import Curve, score_picks
from picksort.imaging.peaks import spread_out
from picksort.volumes.methods.repeats import linked_groups, same_label

STAGES = ("unedited", "edited")
_IMAGE_GAP = 1e6
"""In diameters: how far apart the images are laid on one plane."""


def merge_picks(picks: pd.DataFrame) -> np.ndarray:
    """Each pick's object, from 0. Picks within half a diameter of the best-supported one are one object."""
    places = picks[["x", "y"]].to_numpy(float) / picks[["diameter"]].to_numpy()
    places[:, 1] += _IMAGE_GAP * picks["image"].factorize(sort=True)[0]
    support = cKDTree(places).query_ball_point(places, 0.25, return_length=True)
    ranked = places[np.lexsort((*places.T, -support))]
    seeds = ranked[spread_out(ranked, 0.5)]
    return cKDTree(seeds[np.lexsort(seeds.T)]).query(places)[1]


def object_table(picks: pd.DataFrame) -> pd.DataFrame:
    """A row for each object: its ``image``, its picks' mean ``x`` and ``y``, and the nearest ``pick``'s index."""
    table = picks.groupby("object").agg({"image": "first", "x": "mean", "y": "mean"}).round(2)
    offsets = picks[["x", "y"]].to_numpy() - table[["x", "y"]].to_numpy()[picks["object"]]
    nearest = picks.assign(distance=np.hypot(*offsets.T)).sort_values(["object", "distance", "x", "y"])
    return table.assign(pick=nearest.drop_duplicates("object").index).reset_index(drop=True)


def overlap(picks: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """A row for each combination of sets: the ``objects`` found by just those, and how many were ``kept``."""
    numbers, names = picks["set"].factorize()
    found = np.zeros((len(kept), len(names)), bool)
    found[picks["object"], numbers] = True
    patterns, which = np.unique(found, axis=0, return_inverse=True)
    table = pd.DataFrame({"found_by": [" + ".join(names[pattern]) for pattern in patterns]})
    table = table.assign(objects=np.bincount(which), kept=np.bincount(which, kept).astype(int))
    return table.sort_values("objects", ascending=False, kind="stable", ignore_index=True)


def score_sets(
    offered: pd.DataFrame,
    picks: pd.DataFrame,
    union: pd.DataFrame,
    truth: pd.DataFrame | None,
    threshold: float | None,
) -> tuple[dict[str, Curve], pd.DataFrame]:
    """Each set's precision-recall curve, and a row of its scores, against the truth or else the union's ``kept``.

    ``offered`` holds the weak picks too. Only images that ``picks`` and the truth have are scored.
    """
    diameters, kept = picks.groupby("image")["diameter"].first(), union["kept"].to_numpy()
    diameters = diameters if truth is None else diameters[diameters.index.isin(truth["image"])]

    def in_diameters(table: pd.DataFrame) -> pd.DataFrame:
        unit = table["image"].map(diameters)
        return table.assign(x=table["x"] / unit, y=table["y"] / unit)[unit.notna()]

    true, curves, rows = in_diameters(union[kept] if truth is None else truth), {}, []
    for name in offered["set"].unique():
        curves[name] = curve = score_picks(in_diameters(offered[offered["set"] == name]), true, 1)
        own, found = (
            picks["object"][picks["set"] == name],
            curve.at(-np.inf if threshold is None else threshold),
        )
        rows.append(
            (name, len(own), kept[own].sum(), found["precision"], found["recall"], curve.average_precision)
        )
    columns = ["set", "picks", "kept", "precision", "recall", "average_precision"]
    return curves, pd.DataFrame(rows, columns=columns).astype({"average_precision": float})


def object_ranks(picks: pd.DataFrame, groups: np.ndarray, seed: int) -> np.ndarray:
    """Each object's place in a random order, which is odd or even by its half.

    Objects whose picks have one number in ``groups`` overlap, and share a place.
    """
    objects = picks["object"].to_numpy()
    units = linked_groups(objects[same_label(groups)], objects.max() + 1)
    return np.random.default_rng([seed, 6]).permutation(units.max() + 1)[units]


def equal_draws(
    picks: pd.DataFrame, order: np.ndarray, kept: np.ndarray, least: int, most: int
) -> dict[tuple[str, str], pd.Series]:
    """By set and stage, the half (0 or 1) of each pick for its map. Every half has as many picks as any other.

    All the sets draw in the ``order`` of ``object_ranks``, so that they differ only by what they picked, and
    opposite halves share no particle. A set that keeps fewer than ``least`` in a half is left out.
    """
    ranks = order[picks["object"]]
    ordered = picks.assign(half=ranks % 2, kept=kept[picks["object"]]).iloc[np.argsort(ranks, kind="stable")]
    pools, room = {}, most
    for name in picks["set"].unique():
        own = ordered[ordered["set"] == name]
        edited = own[own["kept"]]
        if (smaller := np.bincount(edited["half"], minlength=2).min()) >= least:
            pools[name, STAGES[0]], pools[name, STAGES[1]], room = own, edited, min(room, smaller)
    return {key: pool.groupby("half").head(room)["half"].sort_index() for key, pool in pools.items()}
