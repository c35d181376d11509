"""What a comparison of sets of picks found, and its report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.notes import Skipped
from picksort.core.scoring import Curve
from picksort.picking.plots.curves import show_curves
from picksort.plotting.html import Page
from picksort.plotting.notebook import Drawn
from picksort.plotting.style import new_figure
from picksort.volumes.curves import fsc_table, resolution_at
from picksort.volumes.methods.fsc import REFERENCE
from picksort.volumes.methods.poses import from_euler
from picksort.volumes.plots import fsc_figure, surfaces_figure
from picksort.volumes.refine import RefineResult
from picksort.volumes.study import STAGES

_OBLIQUE = from_euler(np.array([[25.0, 60.0, 90.0]]))
_HEADINGS = {
    "set": "Set",
    "picks": "Picks",
    "kept": "Kept by editing",
    "precision": "Precision",
    "recall": "Recall",
    "average_precision": "Average precision",
    "resolution_unedited": "Å, unedited",
    "resolution_edited": "Å, edited",
    "mean_fsc_unedited": "Mean FSC, unedited",
    "mean_fsc_edited": "Mean FSC, edited",
    "found_by": "Found by just",
    "objects": "Objects",
    "first": "Set",
    "second": "Against",
    "stage": "Stage",
    "resolution": "Å at 0.143",
    "resolution_at_half": "Å at 0.5",
    "mean_fsc": "Mean FSC",
}


@dataclass
class Comparison(Drawn):
    """What ``compare`` found. After ``review``, only ``union`` is filled in."""

    union: pd.DataFrame
    """``image``, ``x``, ``y``, ``class`` (0 if it could not be extracted) and ``kept``. It names no set."""
    skipped: list[Skipped]
    notes: list[str] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)
    """The settings, as the report shows them."""
    overlap: pd.DataFrame = field(default_factory=pd.DataFrame)
    """``found_by``, ``objects`` and ``kept``, for each combination of sets."""
    scores: dict[str, dict[str, object]] = field(default_factory=dict)
    """For each set: ``picks``, ``kept``, ``precision``, ``recall`` and ``average_precision``."""
    curves: dict[str, Curve] = field(default_factory=dict)
    maps: dict[tuple[str, str], RefineResult] = field(default_factory=dict)
    """By set and stage, which is ``unedited`` or ``edited``."""
    cross_curves: dict[tuple[str, str, str], np.ndarray] = field(default_factory=dict)
    """The FSC between two sets, by their names and the stage."""

    @property
    def width(self) -> float:
        """Of the maps' box, in Å."""
        return next(iter(self.maps.values())).width if self.maps else 1.0

    @property
    def sets(self) -> pd.DataFrame:
        """A row for each set: its scores, and its maps' resolution in Å and mean FSC over all shells."""
        rows = {name: {"set": name, **scores} for name, scores in self.scores.items()}
        for (name, stage), result in self.maps.items():
            rows[name] |= {
                f"resolution_{stage}": result.resolution,
                f"mean_fsc_{stage}": result.curve[1:].mean(),
            }
        table = pd.DataFrame(rows.values())
        return table[[column for column in _HEADINGS if column in table]].round(3)

    @property
    def between(self) -> pd.DataFrame:
        """A row for each pair of sets and stage."""
        rows = [
            (
                *key,
                resolution_at(curve, self.width),
                resolution_at(curve, self.width, REFERENCE),
                curve[1:].mean(),
            )
            for key, curve in self.cross_curves.items()
        ]
        return pd.DataFrame(
            rows, columns=["first", "second", "stage", "resolution", "resolution_at_half", "mean_fsc"]
        ).round(3)

    @property
    def fsc(self) -> pd.DataFrame:
        """Every curve, with a row for each of its shells."""
        curves = {
            (name, name, stage): each.curve for (name, stage), each in self.maps.items()
        } | self.cross_curves
        tables = [
            fsc_table({"fsc": curve}, self.width).assign(first=first, second=second, stage=stage)
            for (first, second, stage), curve in curves.items()
        ]
        return (
            pd.concat(tables, ignore_index=True)
            if tables
            else pd.DataFrame(columns=["shell", "resolution", "fsc"])
        )

    def figures(self) -> dict[str, object]:
        """The figures, for JSON."""
        tables = {"sets": self.sets, "overlap": self.overlap, "between": self.between}
        records = {name: table.replace({np.nan: None}).to_dict("records") for name, table in tables.items()}
        particles = len(next(iter(self.maps.values())).poses) if self.maps else 0
        counts = {
            "objects": len(self.union),
            "kept": int(self.union["kept"].sum()),
            "particles_a_map": particles,
        }
        return counts | records | {"notes": self.notes}

    def within_figure(self) -> Any:
        """The figure of each set's own FSC."""
        names = dict.fromkeys(name for name, _ in self.maps)
        curves = {
            f"{name}, {stage}": self.maps[name, stage].curve for name in names for stage in STAGES[::-1]
        }
        return fsc_figure(curves, self.width, "Within each set", pairs=True)

    def views(self) -> list[Any]:
        """The table of the sets, and their FSCs; after a review, the union."""
        return [self.sets, self.within_figure()] if self.maps else [self.sets if self.scores else self.union]

    def page(self, sheet: Path) -> Page:
        """The report, with the contact sheet of the union's classes."""
        page = Page("Comparison of picks")
        page.table(self.sets.rename(columns=_HEADINGS))
        for note in self.notes:
            page.text(note)
        page.facts(self.facts)
        page.heading("Overlap")
        page.text("Picks within half a diameter of each other are one object.")
        page.table(self.overlap.rename(columns=_HEADINGS))
        page.heading("Class editing")
        page.picture(
            sheet, "Classes of all the objects together. Nothing here shows which set found an object."
        )
        page.heading("Precision and recall")
        figure = new_figure(5.6, 4.4)
        show_curves(figure.add_subplot(), self.curves)
        page.picture(figure, f"Against {self.facts['Scored against']}.")
        if self.maps:
            self._add_maps(page)
        return page

    def _add_maps(self, page: Page) -> None:
        page.heading("Maps")
        surfaces = {
            stage: {
                name: each.surfaces(_OBLIQUE)[0] for (name, its), each in self.maps.items() if its == stage
            }
            for stage in STAGES
        }
        page.picture(surfaces_figure(surfaces), "Each map is filtered to its own resolution.")
        page.picture(
            self.within_figure(),
            "Unmasked FSC of independent halves, at equal particle counts. A purer set has the higher curve.",
        )
        if self.cross_curves:
            page.heading("Between the sets")
            across = {
                f"{a} against {b}, {stage}": curve for (a, b, stage), curve in self.cross_curves.items()
            }
            page.picture(
                fsc_figure(across, self.width, "Between the sets", pairs=True),
                "Half maps of two sets, which share no particle. A curve below both sets' own means that the "
                "sets hold different structures.",
            )
            page.table(self.between.rename(columns=_HEADINGS))
