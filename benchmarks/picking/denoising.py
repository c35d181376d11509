"""How like the noise-free image a simulated micrograph is, at each step of denoising. A few seconds."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from benchmarks.common import report
from picksort.imaging.resample import shrink
from picksort.picking.denoise import texton_views
from picksort.simulate.micrographs import Scene, simulate_micrograph


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def steps(snr):
    scene = Scene(snr=snr, contaminants=0)
    micrograph = simulate_micrograph(scene)
    views, factor = texton_views(micrograph.pixels[None], scene.diameter)
    clean = shrink(micrograph.clean[None], factor).numpy()
    return {
        "raw": likeness(micrograph.pixels, micrograph.clean),
        "shrunk and normalised": likeness(views["normalised"], clean),
        "denoised": likeness(views["denoised"], clean),
        "normalised and blurred": likeness(gaussian_filter(views["normalised"][0], 1.5), clean),
    }


if __name__ == "__main__":
    report("pickers_denoising", pd.DataFrame({f"SNR {snr}": steps(snr) for snr in (0.03, 0.1, 0.3)}).T, 2)
