"""The page ``report.html``."""

from collections.abc import Callable
from typing import Literal

import pandas as pd

from picksort.core.wording import counted
from picksort.picking.plots.picks import Panel
from picksort.pipelines.screen.limits import reason_kinds
from picksort.pipelines.screen.plots import classes_figure, panels_figure, trends_figure
from picksort.pipelines.screen.records import MAP
from picksort.pipelines.screen.result import ScreenResult
from picksort.plotting.html import Page

Stage = Literal["running", "stopped", "done"]

_UNFINISHED = {
    "running": "The screen is still running, and this page follows it.",
    "stopped": "The screen was stopped. Start it again to bring the classes and the map up to date.",
}
_SHOWN = 3
_RELOAD_SECONDS = 20
_LIMITS = {
    "max_fit_resolution": "CTF fit to {:g} Å or better",
    "max_astigmatism": "astigmatism up to {:g} Å",
    "max_ice": "an ice ring up to {:g}",
    "max_masked": "up to {:.0%} masked",
    "min_kept": "{:g} or more good particles",
}


def report_page(result: ScreenResult, panel_of: Callable[[str], Panel | None], stage: Stage) -> Page:
    """The report. ``panel_of`` pictures an image, if it can be read. While running, it reloads itself."""
    page = Page(f"Screen: {result.folder.resolve().name}", _RELOAD_SECONDS if stage == "running" else None)
    page.verdict(result.verdict)
    if stage in _UNFINISHED:
        page.text(_UNFINISHED[stage])
    if result.class_pixel_size:
        page.heading("Classes")
        page.picture(
            classes_figure(result.averages, result.classes, result.class_pixel_size),
            f"Each class with its number of particles. The good ones are framed. The particles were picked as "
            f"{result.diameter:.0f} Å wide.",
        )
    if result.map:
        page.heading("Map")
        facts = "Made from {particles:,} particles, with the symmetry {symmetry}.".format(**result.map)
        page.picture(result.folder / MAP / "map.png", facts)
        page.picture(result.folder / MAP / "fsc.png", "The agreement of the two half maps.")
        page.picture(result.folder / MAP / "views.png", "The spread of the particles' views.")
    page.heading("Trends")
    limits = [_LIMITS[name].format(value) for name, value in result.limits.items() if value is not None]
    page.picture(
        trends_figure(result.micrographs, result.limits),
        f"A micrograph is used if it has {', '.join(limits)}.",
    )
    _best_and_worst(page, result.micrographs, panel_of)
    if result.notes:
        page.heading("Notes")
        page.items(result.notes)
    return page


def _best_and_worst(page: Page, table: pd.DataFrame, panel_of: Callable[[str], Panel | None]) -> None:
    """The worst are those that are not used, one for each reason first, and then the poorest of the rest."""
    best = table[table["kept"] > 0].nlargest(min(_SHOWN, (len(table) + 1) // 2), "kept")
    rest = table.drop(best.index).sort_values(["use", "good"], kind="stable")
    rest = rest[~rest["reason"].str.startswith("skipped")]
    kinds = reason_kinds(rest["reason"])
    worst = rest.loc[list(dict.fromkeys([*kinds.drop_duplicates().index, *rest.index]))[:_SHOWN]]
    for title, rows in (("The best micrographs", best), ("The worst micrographs", worst)):
        shown = [(panel, row) for row in rows.to_dict("records") if (panel := panel_of(row["image"]))]
        if shown:
            captions = [
                row["reason"] or f"{row['kept']:,} kept of {counted(row['picks'], 'pick')}"
                for _, row in shown
            ]
            page.heading(title)
            page.picture(panels_figure([panel for panel, _ in shown], captions), "Circles mark the picks.")
