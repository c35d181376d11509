"""The paper's comparison of pickers, on simulated specimens with junk.

Run ``python -m benchmarks.volumes.compare [SPECIMEN ...]``. Each report is left in ``results/compare/``.
"""

import sys
import time
from dataclasses import asdict

import pandas as pd

import picksort
from benchmarks.common import RESULTS, report
from picksort.io.images import write_mrc
from picksort.simulate.micrographs import Scene, simulate_micrograph
from picksort.simulate.volumes import make_specimen
from picksort.volumes.compare import compare

SPECIMENS = {"icosahedral": "I", "octahedral": "O", "dimeric": "C2", "asymmetric": "C1"}
METHODS = ("net", "texton", "correlation")
IMAGES, EXAMPLES, DIAMETER = 7, 40, 32


def simulate(folder, symmetry):
    """Write the micrographs. Gives examples from the first, and the truth and the CTFs of the others."""
    scene = Scene(
        (640, 768),
        make_specimen(symmetry, sigma=0.03),
        DIAMETER,
        5.0,
        spacing=1.25,
        snr=0.12,
        contaminants=0.25,
        contaminant_size=(0.5, 1.5),
    )
    centres, ctfs = [], []
    for seed in range(IMAGES + 1):
        micrograph, image = simulate_micrograph(scene, seed), str(folder / f"{seed}.mrc")
        write_mrc(micrograph.pixels, folder / f"{seed}.mrc", scene.pixel_size)
        centres.append(pd.DataFrame(micrograph.centres_xy, columns=["x", "y"]).assign(image=image))
        ctfs.append({"image": image, **asdict(micrograph.ctf)})
    return centres[0][:EXAMPLES], pd.concat(centres[1:]), pd.DataFrame(ctfs[1:])


def study(name):
    folder = RESULTS / "compare" / name
    folder.mkdir(parents=True, exist_ok=True)
    examples, truth, ctfs = simulate(folder, SPECIMENS[name])
    files = [folder / f"{method}.csv" for method in METHODS]
    for method, file in zip(METHODS, files, strict=True):
        picksort.pick(list(ctfs["image"]), examples, method=method, diameter=DIAMETER, out=file)
    began = time.process_time()
    result = compare(
        files,
        DIAMETER,
        folder / "report",
        truth=truth,
        ctf=ctfs,
        symmetry=SPECIMENS[name],
        overwrite=True,
        particles=400,
    )
    extra = {
        "truth": len(truth),
        "a_map": result.figures()["particles_a_map"],
        "core_s": time.process_time() - began,
    }
    report(f"volumes_compare_{name}", result.sets.assign(**extra).set_index("set"))
    report(f"volumes_between_{name}", result.between)


if __name__ == "__main__":
    for specimen in sys.argv[1:] or SPECIMENS:
        study(specimen)
