"""The demo's step from micrographs to a verdict."""

from pathlib import Path

from picksort.core.progress import Progress, silent
from picksort.particles.methods.ctf import Ctf
from picksort.pipelines.demo.step import DemoStep
from picksort.pipelines.screen.screen import screen

SCREENED = "screen"
"""The folder of its results."""


def demo_screen(folder: Path, symmetry: str, seed: int = 0, progress: Progress = silent) -> DemoStep:
    """Screen the simulated micrographs in a folder, from the clicks beside them."""
    simulated = Ctf(0.0)
    result = screen(
        folder / "micrographs",
        folder / SCREENED,
        examples=folder / "examples.csv",
        voltage_kv=simulated.voltage_kv,
        cs_mm=simulated.cs_mm,
        symmetry=symmetry,
        seed=seed,
        progress=progress,
    )
    return DemoStep([*result.verdict, f"Look at {result.report}"], result.figures())
