"""Class editing: keeping the particles of good classes, and turning the decision into examples."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.particles import CLASS, FIT, read_particles, recentred_picks, write_particles
from picksort.io.picks import JUNK, picks_files, write_picks
from picksort.io.tables import read_table
from picksort.particles.methods.quality import GOOD, clear_junk, worth_keeping


@dataclass(frozen=True)
class KeepResult:
    """What ``keep`` chose."""

    classes: list[int]
    """The numbers of the classes kept, from 1."""
    kept: np.ndarray
    """``(n,)``: whether each row of the folder's ``particles.star`` was kept."""
    trimmed: int
    """How many members of those classes were dropped for their poor fit."""
    examples: pd.DataFrame | None
    """``image``, ``x``, ``y`` and ``label``, if they were asked for."""


def keep(
    folder: PathLike,
    classes: Iterable[int] | None = None,
    out: PathLike | None = None,
    *,
    examples: PathLike | bool = False,
    junk: Iterable[int] = (),
    overwrite: bool = False,
) -> KeepResult:
    """Keep the particles of some classes.

    Parameters
    ----------
    folder
        What ``classes`` wrote.
    classes
        Numbers from 1, as on the contact sheet; these classes are kept whole. ``None`` chooses by quality, and
        also drops the members that fit their class poorly.
    out
        The STAR file of the kept particles, which ``classes`` and RELION read.
    examples
        A file for the kept particles as examples for ``pick``, recentred, with the clear rejects as ``junk``.
        ``True`` gives the table without writing it.
    junk
        Classes to drop and to label ``junk`` however good they look: a second protein, say.
    """
    particles = read_particles(folder)
    if out is not None and Path(out).suffix.lower() != ".star":
        raise PicksortError(f"Particles are written as .star, so {out} will not do.")
    check_not_inputs([] if out is None else [Path(out)], particles.path)
    listing = particles.path.with_name("classes.csv")
    if CLASS not in particles or (classes is None and not (listing.is_file() and FIT in particles)):
        raise PicksortError(f"{folder} is not a result of 'picksort classes'. Run that first.")
    labels = particles.numbers([CLASS])[CLASS].astype(int)
    by_class = _qualities(listing) if listing.is_file() else pd.Series(0.0, labels.unique())
    quality = labels.map(by_class).fillna(0).to_numpy()
    fits = particles.numbers([FIT])[FIT].to_numpy() if FIT in particles else np.ones(len(labels))
    unwanted = _chosen(junk, by_class)
    chosen = [number for number in _chosen(classes, by_class) if number not in unwanted]
    members = labels.isin(chosen).to_numpy()
    kept = members & worth_keeping(quality, fits) if classes is None else members
    if not kept.any():
        raise PicksortError("Those classes hold no particles.")
    table = None
    if examples:
        rejected = (clear_junk(quality, fits) & ~members) | labels.isin(unwanted).to_numpy()
        table = recentred_picks(particles, kept).assign(label=np.where(rejected, JUNK, ""))[kept | rejected]
    with Outputs(overwrite) as outputs:
        if out is not None:
            write_particles(particles.with_rows(particles.rows[kept]), outputs.stage(out))
        if table is not None and not isinstance(examples, bool):
            outputs.check(*picks_files(examples))
            write_picks(table, examples, outputs)
    return KeepResult(chosen, kept, int((members & ~kept).sum()), table)


def _qualities(listing: Path) -> pd.Series:
    table = read_table(listing, ["class", "quality"], ["class", "quality"]).drop_duplicates("class")
    return pd.Series(table["quality"].to_numpy(), table["class"].astype(int))


def _chosen(classes: Iterable[int] | None, quality: pd.Series) -> list[int]:
    if classes is None:
        if not (quality >= GOOD).any():
            raise PicksortError(
                "No class is good enough to keep. Look at classes.png, and choose with --classes."
            )
        return sorted(quality.index[quality >= GOOD].tolist())
    chosen = sorted(set(classes))
    if unknown := [number for number in chosen if number not in quality.index]:
        raise PicksortError(
            f"There is no class {some_of(unknown)}: they are numbered from 1 to {quality.index.max()}."
        )
    return chosen
