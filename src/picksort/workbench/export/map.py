"""The export's 3D map and poses."""

import shutil

from picksort.core.wording import counted
from picksort.io.stack_folder import STACKS
from picksort.workbench.export.draft import Draft
from picksort.workbench.export.particles import KEPT
from picksort.workbench.export.script import flags
from picksort.workbench.inputs import changed

_MAP_FILES = {
    "filtered.mrc": "The 3D map, filtered to its resolution.",
    "sharpened.mrc": "The same, sharpened.",
    "mask.mrc": "The mask that its resolution was measured in.",
    "half1.mrc": "One half map, unmasked and unfiltered.",
    "half2.mrc": "The other.",
    "fsc.csv": "Their Fourier shell correlation.",
}


def add_map(draft: Draft) -> None:
    """Write the map, its halves and the poses."""
    refining, caveat = draft.bench.refining, draft.caveat("map")
    if not (about := refining.about):
        return
    for name, text in _MAP_FILES.items():
        if (refining.folder / name).exists():  # Not every map has a mask and a sharpened copy.
            shutil.copyfile(refining.folder / name, draft.stage(name, text + caveat))
    if "inputs" in about and "kept" not in changed(about["inputs"], refining.inputs()):
        poses = draft.stage(
            "refined.star", f"The particles and their poses, with the folder {STACKS}/.{caveat}"
        )
        shutil.copyfile(refining.folder / "particles.star", poses)
    else:
        draft.notes.append(
            "The map's poses were left out, since they may be of other particles than those kept."
        )
    if "particles.star" in draft.files:
        _add_command(draft)
    _report_map(draft)


def _add_command(draft: Draft) -> None:
    refining = draft.bench.refining
    options = {"symmetry": refining.about["symmetry"]}
    if reference := refining.reference_file(draft.bench.store.facts.setting("reference")):
        shutil.copyfile(reference, draft.stage("reference.mrc", "The map that a refinement starts from."))
        options["reference"] = "reference.mrc"
    draft.command("refine", KEPT, *flags(options), "--out", "$OUT/refined")


def _report_map(draft: Draft) -> None:
    """The resolution with its notes, and the refinement's own pictures."""
    refining, page = draft.bench.refining, draft.section("3D map", "map")
    about = refining.about
    start = f"{counted(about['particles'], 'particle')}, symmetry {about['symmetry']}."
    page.text(" ".join([start, about["summary"], *refining.notes()]))
    for name in ("map", "fsc", "views"):
        page.picture(refining.folder / f"{name}.png")
