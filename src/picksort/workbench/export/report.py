"""Gathering what each part of the workbench's report shows."""

from contextlib import suppress
from datetime import date
from importlib.metadata import version

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.plotting.html import Page
from picksort.plotting.style import new_figure
from picksort.workbench.export.plots import scores_figure
from picksort.workbench.project import Workbench
from picksort.workbench.wording import counted


def start_report(bench: Workbench) -> Page:
    """A page with its title. It names no path, so that it can be shared."""
    page = Page(bench.library.folder.name)
    images = counted(len(bench.library.entries), "image")
    page.text(f"{images}. Made with picksort {version('picksort')} on {date.today()}.")
    return page


def report_picks(page: Page, bench: Workbench, picks: pd.DataFrame) -> None:
    """The settings, two images with their picks, the scores, and the test on annotated images."""
    from picksort.picking.plots.curves import show_curves
    from picksort.picking.plots.picks import Panel, show_panel, thumbnail

    picking, summary = bench.picking, bench.picking.summary()
    picked, picker = list(summary["counts"]), picking.picker
    page.heading("Picks")
    facts = {
        "Picks": f"{len(picks):,} in {counted(len(picked), 'image')}",
        "Method": picker.get("method", "imported" if picker else "marked by hand"),
        "Learnt from": "examples" in picker
        and f"{picker['examples']:,} examples and {picker['junk']:,} junk",
        "Diameter": picking.diameter and f"{picking.diameter:g} px",
        "Threshold": picker and f"{picking.threshold:g}",
    }
    page.facts({name: value for name, value in facts.items() if value})
    figure, shown = new_figure(10, 4.4), list(dict.fromkeys(picked[:1] + picked[-1:]))
    for column, image in enumerate(shown, start=1):
        with suppress(PicksortError):  # Imported picks may lie on an image that cannot be read.
            diameter = picking.marking(image).diameter
            picture = thumbnail(bench.viewing.read(image)[0].pixels, diameter)
            xy = picking.table([image])[["x", "y"]].to_numpy()
            show_panel(
                figure.add_subplot(1, len(shown), column),
                Panel(bench.library.entry(image).title, *picture, xy, diameter),
            )
    page.picture(figure, "The first and the last image, with their picks.")
    if picker:
        figure = scores_figure(
            np.array(summary["histogram"]), picking.threshold, list(summary["counts"].values())
        )
        page.picture(figure, "The scores of all peaks, and the picks in each image.")
    if (tested := picking.curve()) and (figures := picking.curve_figures()):
        figure = new_figure(5, 3.8)
        show_curves(figure.add_subplot(), {picker.get("method", "picks"): tested[0]})
        annotated = counted(figures["images"], "fully annotated image")
        caution = " The picker learnt from them, so this is optimistic." if figures["seen"] else ""
        page.picture(
            figure,
            f"Against {figures['truth']:,} particles in {annotated}.{caution}",
        )


def end_report(page: Page, notes: list[str], commands: list[str]) -> None:
    """What was left out, and the commands without the lines that hold this machine's paths."""
    if notes:
        page.heading("Notes")
        for note in notes:
            page.text(note)
    if commands:
        page.heading("To repeat this")
        page.text(
            "Run these in the export's folder. They apply the models, without your corrections and paint."
        )
        page.code(line for line in commands if line.startswith("picksort"))
