"""Gathering what each part of the workbench's report shows."""

from contextlib import suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.particles.plots.class_averages import averages_figure
from picksort.plotting.html import Page
from picksort.plotting.style import new_figure
from picksort.workbench.export.plots import scores_figure
from picksort.workbench.project import Workbench
from picksort.workbench.wording import counted

if TYPE_CHECKING:
    from picksort.sorting.sort import Sorted
    from picksort.workbench.clean.rounds import Round
    from picksort.workbench.sort.classifier import Classifier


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
            picture = thumbnail(bench.viewing.read(image)[0].pixels, picking.reach)
            xy = picking.table([image])[["x", "y"]].to_numpy()
            show_panel(
                figure.add_subplot(1, len(shown), column),
                Panel(bench.library.entry(image).title, *picture, xy, picking.reach),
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


def report_classes(page: Page, classifier: "Classifier", result: "Sorted") -> None:
    """The counts, the accuracy with its basis, and some members of each class."""
    from picksort.sorting.pictures import members_figure
    from picksort.sorting.plots.classes import confusion_figure

    objects, labelling, counts = classifier.collection.objects, classifier.labelling(), result.counts
    page.heading("Classes")
    page.text(
        f"{objects.listed:,} {classifier.source}, sorted from {(labelling.classes >= 0).sum():,} labels."
    )
    overall = counts[counts["by"] == "all"]
    table = pd.DataFrame(
        {"Class": overall["label"], "Count": overall["count"], "Share": overall["share"].map("{:.1%}".format)}
    )
    if "corrected" in overall and overall["corrected"].notna().all():
        limits = zip(overall["corrected_low"], overall["corrected_high"], strict=True)
        table["Corrected by the audit"] = overall["corrected"].round().astype(int)
        table["95% interval"] = [f"{low:.0f} to {high:.0f}" for low, high in limits]
    page.table(table)
    if found := result.assessment:
        if found.source == "audit":
            page.text(
                f"Accuracy: {found.accuracy}, from a blind audit of {found.count:,} objects drawn at random."
            )
        else:
            page.text(
                f"Cross-validated accuracy: {found.accuracy.value:.1%}. A rough guide: only an audit is fair."
            )
        page.picture(confusion_figure(found.confusion, found.source), "True classes against predicted ones.")
    labels = result.classes["label"].astype(pd.CategoricalDtype(labelling.names))
    if len(shown := labels[~labelling.audit[: objects.listed]]):
        page.picture(members_figure(objects, shown))


def report_ctfs(page: Page, table: pd.DataFrame, usable: int) -> None:
    """How many micrographs are in use, and the spread of their fits."""
    from picksort.particles.plots.ctf import draw_fits

    page.heading("CTF")
    page.text(f"{usable:,} of {len(table):,} micrographs have a good fit and are in use.")
    figure = draw_fits(table, {})
    figure.axes[0].set_title("", loc="left")
    figure.axes[1].set_ylim(0, 1.2 * figure.axes[1].get_ylim()[1])
    page.picture(figure)


def report_averages(page: Page, last: "Round", kept: list[int], rounds: int) -> None:
    """The last round's averages, with those kept marked."""
    sizes = last.table.set_index("class")["particles"]
    page.heading("2D classes")
    page.text(
        f"Round {rounds}: kept {sizes[kept].sum():,} of {sizes.sum():,} particles, "
        f"in {len(kept)} of {(sizes > 0).sum()} classes."
    )
    page.picture(
        averages_figure(last.averages, sizes.to_numpy(), sizes.index.isin(kept)),
        "Kept classes are framed, and rejected ones are faded.",
    )


def report_map(page: Page, about: dict[str, Any], folder: Path) -> None:
    """The resolution with its notes, and the refinement's own pictures."""
    page.heading("3D map")
    page.text(
        " ".join(
            [
                f"{about['particles']:,} particles, symmetry {about['symmetry']}.",
                about["summary"],
                *about["notes"],
            ]
        )
    )
    for name in ("map", "fsc", "views"):
        page.picture(folder / f"{name}.png")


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
