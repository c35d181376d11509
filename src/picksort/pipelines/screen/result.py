"""What ``screen`` gives: the verdict on a grid, and what it rests on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped, job_notes
from picksort.core.wording import counted
from picksort.io.inputs import natural_order
from picksort.particles.particles import Particles, open_particles
from picksort.picking.methods.model import PickingModel
from picksort.picking.notes import image_notes, model_notes
from picksort.pipelines.screen.collection import FEWEST_PARTICLES, Collection
from picksort.pipelines.screen.limits import judge, reason_kinds
from picksort.pipelines.screen.plots import classes_figure, trends_figure
from picksort.pipelines.screen.records import PARTICLES, REPORT, Micrograph
from picksort.plotting.notebook import Drawn

_DETAIL_CYCLES = 6
"""A class shows detail if it resolves this many periods across the particle."""
_LEAST_INTERVAL = 2.0
"""In seconds. Files that follow one another faster than this were copied, and their times say nothing."""
_FEWEST_TIMED = 5
_NO_OPTICS = (
    "No CTF was fitted, as the microscope's optics are not known. For cryo-EM, give `voltage_kv` and `cs_mm`."
)


@dataclass(frozen=True)
class ScreenResult(Drawn):
    """What ``screen`` found.

    Attributes
    ----------
    verdict : list of str
        Three sentences: on the good particles, on the classes, and on the views.
    micrographs : pandas.DataFrame
        As ``micrographs.csv``: a row for each, with its CTF, ``ice``, the share ``masked``, its ``picks``, those
        that are ``good`` by their class, those ``kept``, and ``use`` with its ``reason``.
    limits : dict
        The limits that gave ``use``. One on something that was not measured is None.
    classes : pandas.DataFrame
        The table of ``classes``, with the particles of all the micrographs. It is empty if there were too few.
    averages : numpy.ndarray
        ``(classes, box, box)``, at ``class_pixel_size`` Å.
    map : dict or None
        The figures of ``refine``, such as ``resolution`` in Å and ``one_sided``. None if no map was written.
    model
        The picker, or None if no micrograph could be picked.
    diameter : float or None
        Of the particles, in Å.
    per_hour : float or None
        Kept particles for each hour of collection, if the files' times tell that.
    folder : pathlib.Path
        Where the files are.
    resumed : int
        How many micrographs an earlier run had measured.
    notes : list of str
        What was skipped, assumed or doubted.
    """

    verdict: list[str]
    micrographs: pd.DataFrame
    limits: dict[str, float | None]
    classes: pd.DataFrame
    averages: np.ndarray
    class_pixel_size: float | None
    map: dict[str, Any] | None
    model: PickingModel | None
    diameter: float | None
    per_hour: float | None
    folder: Path
    resumed: int
    skipped: list[Skipped]
    notes: list[str]

    @property
    def kept(self) -> int:
        """How many good particles there are."""
        return int(self.micrographs["kept"].sum())

    @property
    def report(self) -> Path:
        """The page to look at."""
        return self.folder / REPORT

    @property
    def particles(self) -> Particles:
        """The kept particles, for ``classes`` or ``refine``."""
        if not self.kept:
            raise PicksortError("The screen kept no particles.")
        return open_particles(self.folder / PARTICLES)

    def figures(self) -> dict[str, Any]:
        """The verdict and the counts that ``--json`` prints."""
        table, made = self.micrographs, self.map or {}
        return {
            "verdict": self.verdict,
            "micrographs": len(table),
            "used": int(table["use"].sum()),
            "reasons": reason_kinds(table["reason"]).value_counts().to_dict(),
            "limits": self.limits,
            "diameter_angstrom": self.diameter,
            "picks": int(table["picks"].sum()),
            "kept": self.kept,
            "kept_per_micrograph": round(self.kept / len(table), 1),
            "kept_per_hour": self.per_hour,
            "good_classes": int(self.classes["auto"].sum()),
            "classes": self.classes.to_dict("records"),
            "resolution": made.get("resolution"),
            "one_sided": made.get("one_sided"),
            "map": self.map,
            "resumed": self.resumed,
        }

    def views(self) -> list[Figure | pd.DataFrame]:
        """What a notebook shows."""
        views: list[Figure | pd.DataFrame] = [pd.DataFrame({"verdict": self.verdict})]
        if self.class_pixel_size:
            views.append(classes_figure(self.averages, self.classes, self.class_pixel_size))
        return [*views, trends_figure(self.micrographs, self.limits), self.micrographs]


def summed_up(collection: Collection) -> ScreenResult:
    """The result of a collection that has micrographs and is not busy."""
    micrographs = sorted(collection.micrographs.values(), key=lambda own: natural_order(own.ref.image))
    table, limits = judge(micrographs, collection.pixel_size, collection.settings.limits, after="classes")
    table.insert(1, "minutes", _minutes(micrographs))
    model, found, made = collection.model, collection.classes, collection.map
    diameters = [own.scan.diameter * own.pixel_size for own in micrographs if own.scan and own.picks]
    diameter = round(diameters[0], 1) if diameters else None
    classes = pd.DataFrame(columns=["class", "particles", "resolution", "quality", "auto", "group"])
    if found:
        sizes = np.sum([own.class_sizes for own in micrographs if own.class_sizes], axis=0)
        classes = pd.DataFrame(found.table).assign(particles=sizes)
    per_hour, skipped = _per_hour(table), [Skipped(own.ref, own.fault) for own in micrographs if own.fault]
    return ScreenResult(
        verdict=[
            _on_particles(table, per_hour),
            _on_classes(classes, diameter),
            _on_views(collection, int(table["kept"].sum())),
        ],
        micrographs=table,
        limits=dict(vars(limits)),
        classes=classes,
        averages=found.averages if found else np.empty((0, 0, 0), np.float32),
        class_pixel_size=found.pixel_size if found else None,
        map=made.figures if made and made.resolution else None,
        model=model,
        diameter=diameter,
        per_hour=per_hour,
        folder=collection.store.folder,
        resumed=collection.resumed,
        skipped=skipped,
        notes=job_notes(collection.runner.images.notes(), _notes(collection, table), skipped=skipped),
    )


def _minutes(micrographs: list[Micrograph]) -> np.ndarray:
    """Since the first file was written. They are NaN unless the files came at a microscope's pace."""
    times = np.array([own.time for own in micrographs])
    if len(times) < _FEWEST_TIMED or not np.median(np.diff(np.sort(times))) >= _LEAST_INTERVAL:
        return np.full(len(times), np.nan)
    return ((times - times.min()) / 60).round(2)


def _per_hour(table: pd.DataFrame) -> float | None:
    """The longest tenth of the gaps between files count as no longer than the rest, as they are pauses."""
    if table["minutes"].isna().any():
        return None
    gaps = np.diff(np.sort(table["minutes"]))
    usual = gaps.clip(max=np.quantile(gaps, 0.9, method="lower")).mean()
    return float(f"{60 * table['kept'].mean() / usual:.2g}")


def _on_particles(table: pd.DataFrame, per_hour: float | None) -> str:
    kept, micrographs = table["kept"].sum(), counted(len(table), "micrograph")
    if not kept:
        return f"No good particles were found in {micrographs}."
    hourly = f", or about {per_hour:,.0f} an hour" if per_hour else ""
    return (
        f"Found {counted(kept, 'good particle')} in {table['use'].sum():,} of {micrographs}: "
        f"{kept / len(table):,.0f} for each micrograph taken{hourly}."
    )


def _on_classes(classes: pd.DataFrame, diameter: float | None) -> str:
    if classes.empty or diameter is None:
        return "There are too few particles for 2D classes."
    good = classes[classes["auto"] == 1]
    if good.empty:
        return f"None of the {len(classes)} classes is good."
    best, (are, show) = (
        good["resolution"].min(),
        ("are", "they show") if len(good) > 1 else ("is", "it shows"),
    )
    what = "detail" if diameter / best >= _DETAIL_CYCLES else "an outline but little detail"
    return (
        f"{len(good)} of the {len(classes)} classes {are} good, and {show} {what}, to {best:.0f} Å at best."
    )


def _on_views(collection: Collection, kept: int) -> str:
    made, unjudged = collection.map, "so the views cannot be judged."
    if not kept:
        return f"No map was made, {unjudged}"
    if kept < FEWEST_PARTICLES or made is None:
        return f"There are too few particles for a map{' yet' * (kept >= FEWEST_PARTICLES)}, {unjudged}"
    if made.resolution is None:
        return f"The particles give no map that can be trusted, {unjudged}"
    views = "one-sided, so the map is smeared" if made.figures["one_sided"] else "complete"
    return f"The views are {views}, and the map reaches {made.resolution:.1f} Å."


def _notes(collection: Collection, table: pd.DataFrame) -> list[str]:
    notes, micrographs = (
        [] if collection.settings.microscope else [_NO_OPTICS],
        collection.micrographs.values(),
    )
    kinds = reason_kinds(table["reason"]).value_counts()
    if len(kinds):
        listed = ", ".join(f"{kind} {count:,}" for kind, count in kinds.items())
        notes.append(f"Did not use {kinds.sum():,} of {counted(len(table), 'micrograph')}: {listed}.")
    if kinds.get("failed CTF fit", 0) > len(table) / 2:
        notes.append(
            "Most CTF fits failed. Check the pixel size and the optics, or give no optics to go on without CTFs."
        )
    if collection.picker and collection.model:
        scans = {own.ref: own.scan for own in micrographs if own.scan}
        notes += [*collection.picker.notes, *model_notes(collection.model), *image_notes(scans)]
    if on_edge := sum(own.picks - own.particles for own in micrographs):
        notes.append(f"Left out {counted(on_edge, 'particle')} that the edge of their image cuts.")
    for step in (collection.classes, collection.map):
        notes += step.notes if step else []
    return notes
