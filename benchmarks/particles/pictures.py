"""Draw the guide's pictures from simulated data: python -m benchmarks.particles.pictures"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.common import ROOT
from benchmarks.particles.large import simulate
from picksort.particles.classes import classes
from picksort.particles.ctf import ctf
from picksort.particles.plots.ctf import draw_fit
from picksort.plotting.style import save_figure
from picksort.simulate.micrographs import Scene, simulate_micrograph


def main():
    target = ROOT / "docs" / "images"
    pixels = simulate_micrograph(
        Scene(size=(2048, 2048), diameter=110, pixel_size=1.6, defocus=12000.0)
    ).pixels
    [(name, fit)] = ctf({"simulated": pixels}, pixel_size=1.6, voltage_kv=300, cs_mm=2.7).fits.items()
    save_figure(draw_fit(name, fit), target / "ctf-fit.png")
    with tempfile.TemporaryDirectory() as scratch:
        simulate(Path(scratch), 2000)
        classes(scratch, 15, Path(scratch, "classes"))
        shutil.copy(Path(scratch, "classes", "classes.png"), target / "class-averages.png")


if __name__ == "__main__":
    main()
