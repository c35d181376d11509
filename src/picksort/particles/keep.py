"""Class editing: keeping the particles of good classes, and turning the decision into examples."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.particles import CLASS, FIT
from picksort.io.picks import JUNK, picks_files, write_picks
from picksort.io.tables import read_table
from picksort.particles.class_notes import NONE_GOOD, class_notes
from picksort.particles.methods.quality import GOOD, worth_keeping
from picksort.particles.particles import Particles, open_particles

if TYPE_CHECKING:
    from picksort.particles.classes import ClassesResult


@dataclass(frozen=True)
class KeepResult:
    """What ``keep`` chose.

    Attributes
    ----------
    particles : Particles
        Those that were kept, for ``classes`` or ``refine``.
    classes : list of int
        The numbers of the classes kept, from 1.
    kept : numpy.ndarray
        ``(n,)``: whether each of the classified particles was kept.
    trimmed : int
        How many members of those classes were dropped for their poor fit.
    examples : pandas.DataFrame or None
        ``image``, ``x``, ``y`` and ``label``, for ``pick``, if they were asked for.
    notes : list of str
        What was assumed or doubted.
    """

    particles: Particles
    classes: list[int]
    kept: np.ndarray
    trimmed: int
    examples: pd.DataFrame | None
    notes: list[str]
    skipped: list[Skipped] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        """The counts that ``--json`` prints."""
        counts = {"particles": len(self.kept), "kept": len(self.particles), "trimmed": self.trimmed}
        if self.examples is not None:
            counts["junk"] = int((self.examples["label"] == JUNK).sum())
        return {"classes": self.classes} | counts


def keep(
    classified: "PathLike | ClassesResult",
    classes: Iterable[int] | None = None,
    out: PathLike | None = None,
    *,
    auto: bool = False,
    group: int | None = None,
    junk: Iterable[int] = (),
    examples: PathLike | bool = False,
    overwrite: bool = False,
) -> KeepResult:
    """Keep the particles of some 2D classes.

    Parameters
    ----------
    classified : path or ClassesResult
        The folder that ``classes`` wrote, or what it returned.
    classes : iterable of int, optional
        Numbers from 1, as on the sheet. These classes are kept whole. Without them, ``auto`` is on.
    out : path, optional
        The STAR file of the kept particles, which ``classes``, ``refine`` and RELION read.
    auto : bool
        Keep the other good classes too, less the members that fit them poorly. If no class is good, and none is
        named, that is an error.
    group : int, optional
        In place of the good classes, take those of one ``group`` of the table of classes.
    junk : iterable of int
        Classes to drop and to label ``junk`` however good they look: a second protein, say.
    examples : path or bool
        A file for the kept particles as examples for ``pick``, recentred, and for the ``junk`` classes.
        ``True`` gives the table without writing it.

    Returns
    -------
    KeepResult

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> made = picksort.simulate_micrograph(picksort.Scene(size=(300, 400), diameter=30, snr=1))
    >>> picks = pd.DataFrame(made.centres_xy, columns=["x", "y"]).assign(image="0")
    >>> found = picksort.classes(picksort.extract(picks, 44, images=made.pixels, pixel_size=5, rescale=24), 2)
    >>> kept = picksort.keep(found, [1], "kept.star")
    >>> len(kept.particles) == int(found.table["particles"][0])
    True
    """
    particles, auto = open_particles(classified), auto or classes is None or group is not None
    if out is not None and Path(out).suffix.lower() != ".star":
        raise PicksortError(f"Particles are written as .star, so {out} will not do.")
    check_not_inputs([] if out is None else [Path(out)], particles.path)
    listing = _class_table(classified, particles, auto)
    members = class_members(particles, listing)
    if group is not None:
        members = members.with_good(_classes_of(group, listing))
    whole, unwanted = members.checked(() if classes is None else classes), members.checked(junk)
    chosen, kept = members.choose(whole, auto, unwanted)
    if auto and not chosen:
        why = "Every good class is named as junk." if (members.qualities >= GOOD).any() else NONE_GOOD
        raise PicksortError(
            f"{why} To keep some all the same, look at the sheet and name them with `classes`."
        )
    if not kept.any():
        raise PicksortError("Those classes hold no particles.")
    trimmed, table = int(np.isin(members.labels, chosen).sum() - kept.sum()), None
    if examples:
        # The other rejects may be real but faint particles, so they are not taught as junk.
        rejected = np.isin(members.labels, unwanted)
        table = particles.picks(kept).assign(label=np.where(rejected, JUNK, ""))[kept | rejected]
    notes = class_notes(listing) if auto and group is None and "group" in listing else []
    result = KeepResult(particles.subset(kept), chosen, kept, trimmed, table, notes)
    with Outputs(overwrite) as outputs:
        if out is not None:
            result.particles.write(out, outputs)
        if table is not None and not isinstance(examples, bool):
            outputs.check(*picks_files(examples))
            write_picks(table, examples, outputs)
    return result


@dataclass(frozen=True)
class ClassMembers:
    """Each particle's class and fit, and each class's quality: all that the choice depends on."""

    labels: np.ndarray
    fits: np.ndarray
    qualities: pd.Series
    """By the class's number."""

    def checked(self, classes: Iterable[int]) -> list[int]:
        """Numbers of classes, in order. One that does not exist is refused."""
        numbers = sorted(set(map(int, classes)))
        if unknown := [number for number in numbers if number not in self.qualities.index]:
            raise PicksortError(
                f"There is no class {some_of(unknown)}: they are numbered from 1 to {self.qualities.index.max()}."
            )
        return numbers

    def with_good(self, classes: list[int]) -> "ClassMembers":
        """The same, with these classes as the only good ones. One that was not good takes the highest quality."""
        qualities = self.qualities.where(self.qualities >= GOOD, 1.0)
        return replace(self, qualities=qualities.where(qualities.index.isin(classes), 0.0))

    def choose(self, whole: list[int], auto: bool, junk: list[int]) -> tuple[list[int], np.ndarray]:
        """The classes kept, and whether each particle is. The arguments are those of ``keep``."""
        good = self.qualities.index[self.qualities >= GOOD].tolist() if auto else []
        chosen = sorted({*whole, *good} - set(junk))
        quality = self.qualities.reindex(self.labels, fill_value=0).to_numpy()
        worthy = np.isin(self.labels, whole) | worth_keeping(quality, self.fits)
        return chosen, np.isin(self.labels, chosen) & worthy


def class_members(particles: Particles, table: pd.DataFrame) -> ClassMembers:
    """From classified particles, and the ``class`` and ``quality`` of their classes."""
    labels = particles.numbers([CLASS])[CLASS].to_numpy(int)
    fits = particles.numbers([FIT])[FIT].to_numpy() if FIT in particles else np.ones(len(labels))
    table = table.drop_duplicates("class")
    return ClassMembers(labels, fits, pd.Series(table["quality"].to_numpy(), table["class"].astype(int)))


def _classes_of(group: int, listing: pd.DataFrame) -> list[int]:
    if "group" not in listing:
        raise PicksortError("These classes have no groups. Run 'picksort classes' again.")
    if not (count := int(listing["group"].max())):
        raise PicksortError(NONE_GOOD)
    if not 1 <= group <= count:
        known = "there is only group 1" if count == 1 else f"they are numbered from 1 to {count}"
        raise PicksortError(f"There is no group {group}: {known}.")
    return listing["class"][listing["group"] == group].astype(int).tolist()


def _class_table(classified: "PathLike | ClassesResult", particles: Particles, auto: bool) -> pd.DataFrame:
    """Another program's classes have no quality, and can be chosen by number only."""
    if hasattr(classified, "table"):
        return classified.table
    listing = particles.path.with_name("classes.csv")
    if CLASS not in particles or (auto and not (listing.is_file() and FIT in particles)):
        raise PicksortError(f"{particles.path} is not a result of 'picksort classes'. Run that first.")
    if listing.is_file():
        return read_table(listing, ["class", "quality"], ["class", "particles", "quality", "auto", "group"])
    return pd.DataFrame({"class": particles.numbers([CLASS])[CLASS].unique(), "quality": 0.0})
