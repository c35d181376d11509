"""The export's 3D map and poses."""

import shutil
from pathlib import Path
from typing import Any

from picksort.plotting.html import Page
from picksort.workbench.export.draft import Draft
from picksort.workbench.inputs import changed

_MAP_FILES = {
    "filtered.mrc": "The 3D map, filtered to its resolution.",
    "half1.mrc": "One half map, unmasked and unfiltered.",
    "half2.mrc": "The other.",
    "fsc.csv": "Their Fourier shell correlation.",
}


def add_map(draft: Draft) -> None:
    """Write the map, its halves and the poses."""
    refining = draft.bench.refining
    if not (about := refining.about):
        return
    for name, text in _MAP_FILES.items():
        shutil.copyfile(refining.folder / name, draft.stage(name, text))
    _report_map(draft.page, about, refining.folder)
    if "inputs" not in about or changed(about["inputs"], refining.inputs()):
        draft.notes.append(
            "The map's poses were left out, since they may be of other particles than those kept."
        )
        return
    shutil.copyfile(
        refining.folder / "particles.star", draft.stage("refined.star", "The particles with their 3D poses.")
    )
    start = []
    if reference := refining.reference_file(about["reference"]):
        shutil.copyfile(reference, draft.stage("reference.mrc", "The map that the refinement started from."))
        start = ["--reference", "reference.mrc"]
    shape = "--symmetry", about["symmetry"], "--diameter", draft.bench.cleaning.about["mask"]
    draft.command("refine", "$OUT/kept.star", *shape, *start, "--out", "$OUT/refined")


def _report_map(page: Page, about: dict[str, Any], folder: Path) -> None:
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
