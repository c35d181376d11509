"""Filling projects with the demo's work, so that opening them shows every step in use."""

from contextlib import closing
from pathlib import Path

from picksort.core.names import PROJECT_FOLDER
from picksort.core.progress import Progress, silent
from picksort.io.inputs import PathLike
from picksort.io.picks import read_picks
from picksort.particles.methods.ctf import Ctf
from picksort.workbench.pick.marks import place_key
from picksort.workbench.project import Workbench
from picksort.workbench.sort.objects import SortPlan
from picksort.workbench.store.store import open_store

_PARTICLE_SIZE = 48


def create_demo_project(folder: PathLike, progress: Progress = silent) -> list[Path]:
    """Make projects from what ``demo`` wrote in a folder.

    Gives the folders to open: the micrographs, then the cells if they are there. A project that exists is
    left as it is, since the user may have worked in it.
    """
    folder, made = Path(folder), []
    for images, fill in ((folder / "micrographs", _fill_micrographs), (folder / "cells", _fill_cells)):
        if images.is_dir():
            made.append(images)
            if not (images / PROJECT_FOLDER).exists():
                with closing(Workbench(images, open_store(images))) as bench:
                    fill(bench, folder, progress)
    return made


def _fill_micrographs(bench: Workbench, folder: Path, progress: Progress) -> None:
    bench.importing.bring("examples", folder / "examples.csv")
    bench.importing.bring("picker", folder / "picker.safetensors")
    bench.training.pick_rest(progress)
    truth, last = read_picks(folder / "truth.csv"), list(bench.library.entries)[-1]
    places = truth.loc[truth["image"] == bench.library.entry(last).ref.image, ["x", "y"]].to_numpy()
    bench.store.facts.act(
        "Annotate an image", {("mark", last, place_key(x, y)): "example" for x, y in places}
    )
    bench.editing.set_complete(last, True)
    simulated = Ctf(0.0)
    bench.fitting.set_optics({"voltage_kv": simulated.voltage_kv, "cs_mm": simulated.cs_mm})
    bench.fitting.fit(progress)
    bench.cleaning.classify(None, _PARTICLE_SIZE, progress)


def _fill_cells(bench: Workbench, folder: Path, progress: Progress) -> None:
    bench.importing.bring("labels", folder / "labels.csv")
    bench.sorting.measure(SortPlan(features="classic"), progress)
