"""The export's picks, the marks and paint that correct them, and the picker."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import PLANE_COLUMNS
from picksort.core.wording import counted
from picksort.io.picks import write_picks
from picksort.io.picks.catalogue import WRITTEN, named
from picksort.io.star import as_words
from picksort.io.star_names import star_names
from picksort.io.tables import write_table
from picksort.picking.models import write_picker
from picksort.picking.plots.curves import show_curves
from picksort.picking.plots.picks import Panel, show_panel, thumbnail
from picksort.plotting.html import Page
from picksort.plotting.style import new_figure
from picksort.workbench.export.draft import Draft
from picksort.workbench.export.plots import scores_figure
from picksort.workbench.export.script import flags
from picksort.workbench.pick.corrections import CorrectedImage, write_corrections
from picksort.workbench.pick.picks import Picking
from picksort.workbench.project import Workbench

_CORRECTIONS = "corrections.json"


def add_marks(draft: Draft) -> None:
    """Write the examples and junk that count, and all that the user did to each image."""
    picking, library = draft.bench.picking, draft.bench.library
    if len(examples := draft.bench.training.all_examples()):
        about = f"{counted(len(examples), 'mark')} of examples and junk, to train a picker on."
        write_table(examples, draft.stage("examples.csv", about))
    edited = picking.edited()
    if images := [image for image in library.entries if image in edited]:
        corrected = [
            CorrectedImage.of(
                draft.portable(image),
                library.entry(image).ref.image,
                picking.marking(image),
                picking.uncovered(image),
            )
            for image in images
        ]
        about = f"Every mark, deletion and stroke of paint, on {counted(len(images), 'image')}."
        write_corrections(corrected, draft.stage(_CORRECTIONS, about))


def add_picks(draft: Draft) -> None:
    """Write the picks that count, and the picker."""
    picking = draft.bench.picking
    if not (picking.run or "examples.csv" in draft.files):
        return
    picks, names = _described(picking), draft.bench.library.images(picking.histograms()).names
    about = f"{counted(len(picks), 'pick')}, with your corrections."
    write_picks(picks, draft.listed("picks.csv", about), draft.outputs, names)
    if set(picks).isdisjoint(PLANE_COLUMNS):  # RELION cannot name a plane of a stack.
        _add_star_files(draft, picks, names)
    if format := draft.format:
        target = draft.listed(f"picks_{named(format, WRITTEN)}", f"The picks in the format {format}.")
        write_picks(picks, target, draft.outputs, names, format=format, box=picking.diameter)
    if picking.has_model:
        _add_picker(draft)
        draft.notes += picking.notes()
    _report_picks(draft.section("Picks", "picker", "picks"), draft.bench, picks)


def _described(picking: Picking) -> pd.DataFrame:
    """The picks, with their diameter and contrast where those are known, as ``pick`` writes them."""
    with picking.store.facts.lock:
        picks, counts = picking.table(), picking.summary()["counts"]
    if all(diameters := [picking.diameter_in(image) for image in counts]):
        picks["diameter"] = np.repeat(np.array(diameters, float), list(counts.values()))
    return picks.assign(contrast=picking.model().contrast) if picking.has_model else picks


def _add_star_files(draft: Draft, picks: pd.DataFrame, names: list[str]) -> None:
    try:
        as_words(pd.Series(list(star_names(names, draft.folder / "picks.star").values()), dtype=str))
    except PicksortError as error:
        draft.notes.append(f"There is no picks.star. {error} Rename that image to get one.")
        return
    whole = draft.listed("picks.star", "The same as one STAR table, which cryoSPARC imports.")
    write_picks(picks, whole, draft.outputs, names, format="particles")
    apart = draft.listed("picks_relion", "The same for RELION's extraction: a file for each micrograph.")
    write_picks(picks, apart, draft.outputs, names, format="star")


def _add_picker(draft: Draft) -> None:
    picking = draft.bench.picking
    model = replace(picking.model(), threshold=picking.threshold)
    about = "The trained picker, with your threshold." + draft.caveat("picker")
    write_picker(model, draft.stage("picker.safetensors", about))
    options = {
        "pixel_size": draft.bench.fitting.optics.get("pixel_size"),
        "ctf": draft.ctfs if model.phase_flipped else None,
    }
    out = "$OUT/uncorrected.csv" if _CORRECTIONS in draft.files else draft.picks
    draft.command("pick", "$IMAGES", "--model", "picker.safetensors", *flags(options), "--out", out)
    if out != draft.picks:
        draft.command(
            "correct", "$IMAGES", "--picks", out, "--corrections", _CORRECTIONS, "--out", draft.picks
        )


def _report_picks(page: Page, bench: Workbench, picks: pd.DataFrame) -> None:
    """The settings, two images with their picks, the scores, and the test on annotated images."""
    picking, summary = bench.picking, bench.picking.summary()
    picked, picker = list(summary["counts"]), picking.picker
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
    if figure.axes:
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
