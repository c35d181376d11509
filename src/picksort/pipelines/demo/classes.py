"""The demo's step from picks to class averages."""

from pathlib import Path

from picksort.core.progress import Progress, silent
from picksort.io.inputs import PathLike
from picksort.io.picks import Picks, read_picks
from picksort.particles.classes import classes
from picksort.particles.ctf import ctf
from picksort.particles.extract import extract
from picksort.particles.keep import keep
from picksort.particles.methods.ctf import Ctf
from picksort.pipelines.demo.step import DemoStep


def demo_classes(
    picks: Picks, diameter: float, folder: PathLike, seed: int = 0, progress: Progress = silent
) -> DemoStep:
    """Fit CTFs, extract, classify and keep, for picks on simulated micrographs. ``diameter`` is in pixels."""
    folder, table, simulated = Path(folder), read_picks(picks), Ctf(0.0)
    optics = {"voltage_kv": simulated.voltage_kv, "cs_mm": simulated.cs_mm}
    fitted = ctf(list(table["image"].unique()), folder / "ctf.csv", **optics, progress=progress)  # type: ignore[arg-type]
    cut = extract(table, out=folder / "particles", diameter=diameter, ctf=fitted.table, progress=progress)
    found = classes(cut, out=folder / "classes2d", seed=seed, progress=progress)
    kept = keep(found, out=folder / "kept.star")
    figures = {
        "ctfs_fitted": len(fitted.table) - len(fitted.failed),
        "particles": len(cut.particles),
        "classes": len(found.table),
        "classes_kept": len(kept.classes),
        "particles_kept": len(kept.particles),
        "best_resolution": float(found.table["resolution"].min()),
    }
    lines = [
        "Fitted {ctfs_fitted} CTFs and sorted {particles} particles into {classes} classes, the best to "
        "{best_resolution:.0f} Å. Kept {particles_kept} in {classes_kept} classes.".format(**figures),
        f"Look at {folder / 'classes2d' / 'classes.png'} and {folder / 'ctf.png'}",
    ]
    return DemoStep(lines, figures)
