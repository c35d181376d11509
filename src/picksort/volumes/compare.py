"""Comparing sets of picks by their overlap, their precision and recall, and the maps that they give.

It is the study of Arbeláez et al., J Struct Biol 175:319 (2011), sections 2.5 and 3.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.memory import require_memory
from picksort.core.names import some_of
from picksort.core.notes import job_notes
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size, to_pixels
from picksort.imaging.device import choose_device
from picksort.io.ctf_tables import CtfSource
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.particles import MICROGRAPH_PIXEL_SIZE
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.io.tables import read_table, write_table
from picksort.io.volumes import HALF, open_map
from picksort.particles.classes import ClassesResult, classes
from picksort.particles.extract import extract
from picksort.particles.keep import keep as keep_classes
from picksort.particles.particles import Particles
from picksort.particles.plots.class_averages import save_contact_sheet
from picksort.particles.sizes import WORKING_SIZE
from picksort.volumes.compare_report import CompareResult, report_files
from picksort.volumes.halves import overlapping_groups
from picksort.volumes.methods.symmetry import Symmetry
from picksort.volumes.methods.union import (
    STAGES,
    equal_draws,
    merge_picks,
    object_ranks,
    object_table,
    overlap,
    score_sets,
)
from picksort.volumes.reconstruct import check_memory
from picksort.volumes.refine import LEAST_IN_HALF, NO_HAND, RefineResult, refine

NO_MAPS = (
    "There are no maps: two independent starts on the edited union did not reach one structure. Check the "
    "diameter and the symmetry, or give more picks or a reference."
)
_UNION_HALF = 1000
"""The most particles in each half of the union's own refinement."""


def compare(
    picks: Sequence[PathLike] | Mapping[str, Picks],
    diameter: Size,
    out: PathLike | None = None,
    *,
    truth: Picks | None = None,
    review: bool = False,
    keep: Iterable[int] | None = None,
    symmetry: str = "C1",
    reference: PathLike | None = None,
    threshold: float | None = None,
    count: int | None = None,
    particles: int = 2000,
    rescale: int = WORKING_SIZE,
    images: Images | None = None,
    ctf: CtfSource | None = None,
    pixel_size: float | None = None,
    voltage_kv: float | None = None,
    cs_mm: float | None = None,
    amplitude_contrast: float | None = None,
    device: str = "auto",
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> CompareResult:
    """Compare two or more sets of picks on the same micrographs.

    Parameters
    ----------
    picks : list of paths, or dict
        Files, or files or tables by the sets' names.
    diameter : float or str
        Of the particle, in the micrographs' pixels or as ``"180A"``.
    out : path, optional
        The folder for ``report.html``, its tables and the maps.
    truth : path or pandas.DataFrame, optional
        The true positions. Without them, the sets are scored against their class-edited union.
    review, keep : bool, iterable of int
        To edit by hand, run with ``review``, which stops at ``classes.png``; then again with the numbers of the
        classes to ``keep``. By default the classes are judged automatically.
    symmetry, reference
        As in ``refine``. By default the maps start from the half maps of the edited union.
    threshold : float, optional
        Picks that score less count only in the precision-recall curves.
    count, particles : int
        How many classes to make, and the most particles in each map.
    rescale, images, ctf, pixel_size, voltage_kv, cs_mm, amplitude_contrast
        As in ``extract``.

    Returns
    -------
    CompareResult

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> made = picksort.simulate_micrograph(picksort.Scene(size=(300, 400), diameter=20))
    >>> found = pd.DataFrame(made.centres_xy, columns=["x", "y"]).assign(image="0")
    >>> sets = {"first": found[:20], "second": found[10:30]}
    >>> len(picksort.compare(sets, 20, "study", review=True, images=made.pixels, pixel_size=5).union)
    30
    """
    symmetry, named, chosen = Symmetry.named(symmetry).name, _named(picks), choose_device(device)
    _check(out, review, keep, particles, reference)
    check_memory(rescale, chosen)
    files = _review_files(out) if keep is None else []
    if not review:
        files += report_files(out, named)
    inputs = (*named.values(), truth, reference)
    check_not_inputs(files, *(each for each in inputs if isinstance(each, str | Path)))
    found, notes = open_images(ImageSet([]) if images is None else images, pixel_size), list[str]()
    pooled = _read_sets(named, found.names, threshold, notes)
    true = _read_truth(truth, list(pooled["image"].unique()), notes)
    strong = pooled[pooled["strong"]].reset_index(drop=True)
    require_memory(4 * rescale**2 * len(strong), f"Cutting {len(strong):,} picks", "Compare on fewer images.")
    with Outputs(overwrite) as outputs:
        outputs.check(*files)
        cut = extract(
            strong[["image", "x", "y"]],
            diameter=diameter,
            images=found,
            ctf=ctf,
            rescale=rescale,
            voltage_kv=voltage_kv,
            cs_mm=cs_mm,
            amplitude_contrast=amplitude_contrast,
            progress=progress,
        )
        members = _members(strong, cut.particles, diameter)
        union = object_table(members)
        objects = cut.particles.subset(union.pop("pick").to_numpy())
        if keep is None:
            classified = classes(objects, count, device=device, seed=seed, progress=progress)
            union, sheet = _edit_by_quality(union, classified, out, outputs)
        else:
            union, sheet = _edit_by_hand(union, list(keep), out)
        if review:
            return CompareResult(union, job_notes(notes, cut.notes), cut.skipped)

        kept = union["kept"].to_numpy()
        ranks = object_ranks(members, overlapping_groups(cut.particles, cut.particles.stack()), seed)
        if np.bincount(ranks[kept] % 2, minlength=2).min() < LEAST_IN_HALF:
            raise PicksortError(
                f"Class editing left {kept.sum()} of {len(kept)} objects, too few for a map. "
                "Check `diameter`, or choose the classes yourself with `review=True` and `keep`."
            )
        job, maps = partial(refine, symmetry=symmetry, device=device, seed=seed), {}
        start = reference or _common_starts(job, objects.subset(kept), ranks[kept], progress, notes)
        if start is not None:
            draws = equal_draws(members, ranks, kept, LEAST_IN_HALF, particles // 2)
            maps = _refine_draws(partial(job, reference=start), cut.particles, draws, progress)
            notes += _map_notes(named, maps)
        curves, scores = score_sets(pooled, members, union, true, threshold)
        facts: dict[str, object] = {
            "Images": cut.images,
            "Editing": "automatic" if keep is None else "by hand",
            "Scored against": "the class-edited union" if true is None else "the truth",
            "Starting map": Path(reference).name if reference else "built from the edited union",
        }
        notes = job_notes(notes, cut.notes)
        result = CompareResult(union, notes, cut.skipped, facts, overlap(members, kept), scores, curves, maps)
        if out is not None and sheet is not None:
            result.write(out, sheet, outputs)
    return result


def _review_files(out: PathLike | None) -> list[Path]:
    return [] if out is None else [Path(out, "classes.png"), Path(out, "union.csv")]


def _check(
    out: PathLike | None, review: bool, keep: object, particles: int, reference: PathLike | None
) -> None:
    if review and keep is not None:
        raise PicksortError(
            "Give `review=True` to see the classes, and then `keep` in a second run; not both."
        )
    if out is None and (review or keep is not None):
        raise PicksortError("Editing by hand needs a folder in which to keep the classes. Give `out`.")
    if particles < 2 * LEAST_IN_HALF:
        raise PicksortError(f"`particles` must be at least {2 * LEAST_IN_HALF} for a map, not {particles}.")
    if reference is not None:
        open_map(reference)


def _named(picks: Sequence[PathLike] | Mapping[str, Picks]) -> Mapping[str, Picks]:
    if isinstance(picks, str | Path):
        picks = [picks]
    if not isinstance(picks, Mapping):
        paths = list(dict.fromkeys(Path(path).resolve() for path in picks))
        picks = {path.stem: path for path in paths}
        if len(picks) < len(paths):
            picks = {path.relative_to(os.path.commonpath(paths)).as_posix(): path for path in paths}
    if len(picks) < 2:
        raise PicksortError("Give two or more different sets of picks.")
    return picks


def _read_sets(
    named: Mapping[str, Picks], known: Sequence[str], threshold: float | None, notes: list[str]
) -> pd.DataFrame:
    """The picks on the images that all the sets have, with their ``set`` and whether they are ``strong``."""
    tables = []
    for name, source in named.items():
        table = without_junk(read_picks(source, known, weak=threshold is not None))
        if table.empty:
            raise PicksortError(f"The set {name} holds no picks.")
        known = list(dict.fromkeys([*known, *table["image"].unique()]))
        tables.append(table.reindex(columns=["image", "x", "y", "score"]).assign(set=name))
    pooled = pd.concat(tables, ignore_index=True)
    common = pooled.groupby("image")["set"].nunique() == len(named)
    if not common.any():
        raise PicksortError("The sets have no image in common. They must be picks on the same micrographs.")
    if not common.all():
        notes.append(f"{(~common).sum()} images are left out, since not every set has picks on them.")
    pooled["strong"] = True if threshold is None else ~(pooled["score"] < threshold)
    pooled = pooled[pooled["image"].map(common)]
    if not (reached := pooled.groupby("set")["strong"].any()).all():
        raise PicksortError(
            f"No pick of the set {reached.idxmin()} reaches the `threshold` of {threshold:g}."
        )
    return pooled


def _read_truth(source: Picks | None, images: list[str], notes: list[str]) -> pd.DataFrame | None:
    if source is None:
        notes.append("With no truth, recall counts only the particles that some set found and editing kept.")
        return None
    truth = without_junk(read_picks(source, images, must_match=False))
    truth = truth[truth["image"].isin(images)]
    if truth.empty:
        raise PicksortError("The truth has no particles on the images that the sets have in common.")
    if (covered := truth["image"].nunique()) < len(images):
        notes.append(f"Precision and recall are of the {covered} images that the truth covers.")
    return truth


def _members(picks: pd.DataFrame, particles: Particles, diameter: Size) -> pd.DataFrame:
    """For each particle that was cut: its pick, its ``diameter`` in its image's pixels, and its ``object``."""
    sizes = particles.numbers([MICROGRAPH_PIXEL_SIZE])[MICROGRAPH_PIXEL_SIZE]
    diameters = sizes.map({size: to_pixels(diameter, size) for size in sizes.unique()})
    members = picks.loc[sizes.index].assign(diameter=diameters).reset_index(drop=True)
    return members.assign(object=merge_picks(members))


def _edit_by_quality(
    union: pd.DataFrame, found: ClassesResult, out: PathLike | None, outputs: Outputs
) -> tuple[pd.DataFrame, Path | None]:
    """The union with each object's ``class`` and whether it is ``kept``; and the sheet of classes, as staged."""
    union, sheet = union.assign(**{"class": found.classes.labels + 1}), None
    if out is not None:
        sheet, listing = map(outputs.stage, _review_files(out))
        save_contact_sheet(found.classes.averages, found.table, sheet)
        write_table(union, listing)
    return union.assign(kept=keep_classes(found).kept if found.table["auto"].any() else False), sheet


def _edit_by_hand(union: pd.DataFrame, keep: list[int], out: PathLike | None) -> tuple[pd.DataFrame, Path]:
    """The same, from the classes that a review left in ``out``."""
    sheet, listing = _review_files(out)
    if not listing.is_file():
        raise PicksortError(f"There are no classes to choose from in {out}. Run with `review=True` first.")
    earlier = read_table(listing, ["x", "y", "class"], ["x", "y", "class"])
    if len(earlier) != len(union) or not np.allclose(earlier[["x", "y"]], union[["x", "y"]], atol=0.05):
        raise PicksortError(f"The classes in {out} are of other picks. Run with `review=True` again.")
    labels = earlier["class"].to_numpy(int)
    if unknown := [number for number in keep if number not in labels]:
        raise PicksortError(f"There is no class {some_of(unknown)} with members. See {sheet}.")
    return union.assign(**{"class": labels}, kept=np.isin(labels, keep)), sheet


def _common_starts(
    job: Callable[..., RefineResult], kept: Particles, ranks: np.ndarray, progress: Progress, notes: list[str]
) -> np.ndarray | None:
    """The half maps of the edited union, each from a start of its own; None if they are not one structure."""
    order = np.argsort(ranks, kind="stable")
    halves = pd.Series(ranks[order] % 2, order)
    drawn = halves.groupby(halves).head(_UNION_HALF).sort_index()
    found = _refine_draws(job, kept, {("The union", STAGES[1]): drawn}, progress).popitem()[1]
    notes.append(NO_HAND if found.informative else NO_MAPS)
    return found.halves if found.informative else None


def _refine_draws(
    job: Callable[..., RefineResult],
    particles: Particles,
    draws: Mapping[tuple[str, str], pd.Series],
    progress: Progress,
) -> dict[tuple[str, str], RefineResult]:
    maps = {}
    for (name, stage), halves in draws.items():

        def titled(step: str, done: int, total: int, title: str = f"{name}, {stage}") -> None:
            progress(f"{title}: {step}", done, total)

        drawn = particles.subset(halves.index.to_numpy())
        rows = drawn.rows.assign(**{HALF: halves.to_numpy() + 1})
        maps[name, stage] = job(drawn.with_rows(rows), progress=titled)
    return maps


def _map_notes(names: Iterable[str], maps: Mapping[tuple[str, str], RefineResult]) -> list[str]:
    """A note that does not hold for every map names those that it does."""
    unmapped = [name for name in names if (name, STAGES[0]) not in maps]
    notes = [f"The set {name} has too few particles for a map once edited." for name in unmapped]
    for note in dict.fromkeys(note for each in maps.values() for note in each.notes):
        which = [f"{name}, {stage}" for (name, stage), each in maps.items() if note in each.notes]
        notes.append(note if len(which) == len(maps) else f"{'; '.join(which)}: {note}")
    return notes
