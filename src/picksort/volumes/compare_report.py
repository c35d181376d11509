"""What a comparison of sets of picks found, and its report."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from picksort.core.notes import Skipped
from picksort.core.scoring import Curve
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.tables import write_table
from picksort.picking.plots.curves import show_curves
from picksort.plotting.html import Page
from picksort.plotting.notebook import Drawn
from picksort.plotting.style import new_figure
from picksort.volumes.fsc import fsc_table
from picksort.volumes.maps import map_files
from picksort.volumes.methods.fsc import REFERENCE, resolution_at, shell_correlation
from picksort.volumes.methods.poses import from_euler
from picksort.volumes.methods.superposition import superpose
from picksort.volumes.methods.union import STAGES
from picksort.volumes.plots import fsc_figure, surfaces_figure
from picksort.volumes.refine import RefineResult

_REPORT = "report.html"
_TABLES = ("sets.csv", "overlap.csv", "fsc.csv", "reference.csv")
_OBLIQUE = from_euler(np.array([[25.0, 60.0, 90.0]]))
_HEADINGS = {
    "kept": "Kept by editing",
    "resolution_unedited": "Å, unedited",
    "resolution_edited": "Å, edited",
    "mean_fsc_unedited": "Mean FSC, unedited",
    "mean_fsc_edited": "Mean FSC, edited",
    "found_by": "Found by just",
    "first": "Set",
    "second": "Against",
    "resolution": "Å at 0.143",
    "resolution_at_half": "Å at 0.5",
    "mean_fsc": "Mean FSC",
}
"""For the columns whose own names would not do."""


@dataclass(frozen=True)
class CompareResult(Drawn):
    """What ``compare`` found. After a review, only ``union`` is filled in.

    Attributes
    ----------
    union : pandas.DataFrame
        Each object's ``image``, ``x``, ``y``, ``class`` and ``kept``. It names no set.
    overlap : pandas.DataFrame
        ``found_by``, ``objects`` and ``kept``, for each combination of sets.
    scores : pandas.DataFrame
        Each ``set``, with its ``picks``, ``kept``, ``precision``, ``recall`` and ``average_precision``.
    maps : dict of RefineResult
        By the set's name and the stage, which is ``"unedited"`` or ``"edited"``.
    """

    union: pd.DataFrame
    notes: list[str]
    skipped: list[Skipped]
    facts: dict[str, object] = field(default_factory=dict)
    overlap: pd.DataFrame = field(default_factory=pd.DataFrame)
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: dict[str, Curve] = field(default_factory=dict)
    maps: dict[tuple[str, str], RefineResult] = field(default_factory=dict)

    @property
    def width(self) -> float:
        """Of the maps' box, in Å."""
        return max((each.width for each in self.maps.values()), default=1.0)

    @property
    def sets(self) -> pd.DataFrame:
        """The ``scores``, with each set's resolution in Å and its mean FSC over all shells, at both stages."""
        table = self.scores.copy()
        for (name, stage), each in self.maps.items():
            table.loc[table["set"] == name, f"resolution_{stage}"] = each.resolution or np.nan
        for (name, stage), each in self.maps.items():
            table.loc[table["set"] == name, f"mean_fsc_{stage}"] = each.curve[1:].mean()
        return table.round(3)

    @cached_property
    def cross_curves(self) -> dict[tuple[str, str, str], np.ndarray]:
        """The FSC between two sets, by their names and the stage."""
        pairs = itertools.combinations(dict.fromkeys(name for name, _ in self.maps), 2)
        return {
            (first, second, stage): _cross_curve(self.maps[first, stage], self.maps[second, stage])
            for (first, second), stage in itertools.product(pairs, STAGES[::-1])
        }

    @property
    def between(self) -> pd.DataFrame:
        """A row for each pair of sets and stage, with the resolution in Å to which their maps agree."""
        rows = [
            (
                *key,
                resolution_at(curve, self.width),
                resolution_at(curve, self.width, REFERENCE),
                curve[1:].mean(),
            )
            for key, curve in self.cross_curves.items()
        ]
        columns = ["first", "second", "stage", "resolution", "resolution_at_half", "mean_fsc"]
        return pd.DataFrame(rows, columns=columns).round(3)

    @property
    def fsc(self) -> pd.DataFrame:
        """Every curve, with a row for each of its shells."""
        own = {(name, name, stage): each.curve for (name, stage), each in self.maps.items()}
        tables = [
            fsc_table({"fsc": curve}, self.width).assign(first=first, second=second, stage=stage)
            for (first, second, stage), curve in (own | self.cross_curves).items()
        ]
        return pd.concat(tables or [pd.DataFrame(columns=["shell", "resolution", "fsc"])], ignore_index=True)

    def figures(self) -> dict[str, Any]:
        """The figures that ``--json`` prints."""
        tables = {"sets": self.sets, "overlap": self.overlap, "between": self.between}
        return {
            "objects": len(self.union),
            "kept": int(self.union["kept"].sum()),
            "particles_a_map": max((len(each.poses) for each in self.maps.values()), default=0),
            **{name: table.replace({np.nan: None}).to_dict("records") for name, table in tables.items()},
        }

    def _within_figure(self) -> Any:
        """The figure of each set's own FSC."""
        names = dict.fromkeys(name for name, _ in self.maps)
        curves = {
            f"{name}, {stage}": self.maps[name, stage].curve for name in names for stage in STAGES[::-1]
        }
        return fsc_figure(curves, self.width, "Within each set", pairs=True)

    def views(self) -> list[Any]:
        """The table of the sets, and their FSCs; after a review, the union."""
        return [self.sets, self._within_figure()] if self.maps else [self.sets if self.curves else self.union]

    def write(self, folder: PathLike, sheet: Path, outputs: Outputs) -> None:
        """Stage the tables, the maps and the report, which shows the ``sheet`` of the union's classes."""
        reference = self.union.loc[self.union["kept"], ["image", "x", "y"]]
        for name, table in zip(_TABLES, (self.sets, self.overlap, self.fsc, reference), strict=True):
            write_table(table, outputs.stage(Path(folder, name)))
        folders = _map_folders(folder, self.curves)
        for key, each in self.maps.items():
            each.write(folders[key], outputs, pictures=False)
        self._page(sheet).write(outputs.stage(Path(folder, _REPORT)))

    def _page(self, sheet: Path) -> Page:
        page = Page("Comparison of picks")
        page.table(self.sets.rename(columns=_heading))
        for note in self.notes:
            page.text(note)
        page.facts(
            self.facts | {"Objects": f"{len(self.union):,}, of which {self.union['kept'].sum():,} were kept"}
        )
        page.heading("Overlap")
        page.text("Picks within half a diameter of each other are one object.")
        page.table(self.overlap.rename(columns=_heading))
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
        one = next(iter(self.maps.values()))
        box = f"{len(one.map)} px at {one.pixel_size:.3g} Å"
        page.facts({"Particles in each map": len(one.poses), "Symmetry": one.symmetry.name, "Box": box})
        surfaces: dict[str, dict[str, np.ndarray]] = {stage: {} for stage in STAGES}
        for (name, stage), each in self.maps.items():
            surfaces[stage][name] = each.surfaces(_OBLIQUE)[0]
        page.picture(surfaces_figure(surfaces), "Each map is filtered to its own resolution.")
        page.facts({f"{name}, {stage}": each.views_summary() for (name, stage), each in self.maps.items()})
        page.picture(
            self._within_figure(),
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
            page.table(self.between.rename(columns=_heading))


def report_files(folder: PathLike | None, names: Iterable[str]) -> list[Path]:
    """All that ``CompareResult.write`` may write for sets of these names."""
    if folder is None:
        return []
    maps = [path for each in _map_folders(folder, names).values() for path in map_files(each, pictures=False)]
    return [*maps, *(Path(folder, name) for name in (*_TABLES, _REPORT))]


def _map_folders(folder: PathLike, names: Iterable[str]) -> dict[tuple[str, str], Path]:
    """A set's name is the user's text, so its folder is named by its number and its plain characters."""
    return {
        (name, stage): Path(folder, "maps", f"{number}_{''.join(filter(str.isalnum, name))[:40]}_{stage}")
        for number, name in enumerate(names, 1)
        for stage in STAGES
    }


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " ").capitalize())


def _cross_curve(first: RefineResult, second: RefineResult) -> np.ndarray:
    """The mean FSC of each half of one map with the other half of another. Those share no particle."""
    placement = superpose(torch.from_numpy(second.filtered), torch.from_numpy(first.filtered))
    pairs = zip(torch.from_numpy(first.halves), torch.from_numpy(second.halves).flip(0), strict=True)
    return np.mean([shell_correlation(ours, placement.apply(theirs)) for ours, theirs in pairs], axis=0)
