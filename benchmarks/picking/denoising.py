"""How like its noise-free image a simulated micrograph is after ``denoise``, and after the best blur. A minute."""

import numpy as np
import pandas as pd
import torch

from benchmarks.common import report
from picksort.imaging.resample import blur
from picksort.picking.denoise import denoise
from picksort.simulate.micrographs import Scene, simulate_micrograph

LEVELS = (0.03, 0.1, 0.3, 1.0)
SPECIMENS = (
    {},
    {"shape": "dimeric", "diameter": 60},
    {"shape": "octahedral", "coverage": 0.3},
    {"shape": "icosahedral", "diameter": 30, "stain": True},
    {"shape": "rod", "contaminants": 0.1},
    {"shape": "sphere", "diameter": 14, "coverage": 0.05},
    {"shape": "barrel", "diameter": 50, "stain": True, "coverage": 0.08},
    {"shape": "icosahedral", "diameter": 80, "defocus": 30000, "contaminants": 0.2},
    {"shape": "dimeric", "diameter": 22, "defocus": None, "coverage": 0.25},
)
"""The method's constants were chosen on the first six, with other seeds."""


def likeness(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


def best_blur(micrograph, diameter):
    """The likeness after a Gaussian blur with the shading removed. Both widths are chosen with the answer known."""
    pixels = torch.from_numpy(micrograph.pixels[None] - micrograph.pixels.mean())
    shadings = [0, *(blur(pixels, width * diameter) for width in (1, 2, 4))]
    blurred = (blur(pixels, width * diameter) for width in np.geomspace(0.02, 0.3, 16))
    return max(likeness(own - shading, micrograph.clean) for own in blurred for shading in shadings)


def measure(snr, specimen, seed):
    scene = Scene(**{"size": (600, 800), "snr": snr, "contaminants": 0} | specimen)
    micrograph = simulate_micrograph(scene, seed)
    (denoised,) = denoise(micrograph.pixels, diameter=scene.diameter).values()
    return {
        "snr": snr,
        "raw": likeness(micrograph.pixels, micrograph.clean),
        "best blur": best_blur(micrograph, scene.diameter),
        "denoised": likeness(denoised, micrograph.clean),
    }


if __name__ == "__main__":
    table = pd.DataFrame(measure(snr, own, seed) for snr in LEVELS for seed, own in enumerate(SPECIMENS, 301))
    lead = (table["denoised"] - table["best blur"]).groupby(table["snr"]).min()
    report("pickers_denoising", table.groupby("snr").mean().assign(least_lead=lead), 2)
