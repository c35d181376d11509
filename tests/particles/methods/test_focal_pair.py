from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from picksort.core.errors import BadImageError
from picksort.particles.methods.ctf import Ctf
from picksort.particles.methods.focal_pair import align_pair
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(900, 1301), shape="barrel", diameter=50, defocus=None, contaminants=0)


def exposure(specimen, defocus, seed):
    seen = np.fft.irfft2(
        np.fft.rfft2(specimen) * Ctf(defocus).on_grid(specimen.shape, 3).numpy(), specimen.shape
    )
    return seen + np.random.default_rng(seed).normal(0, 1, seen.shape)


@pytest.mark.parametrize(
    ("shift", "degrees", "scale"), [(37.3 - 81.6j, 0, 1), (-150.5 + 20.2j, 2.2, 1.004), (5 + 60j, -4.3, 1)]
)
def test_a_known_offset_across_reversed_contrast(shift, degrees, scale):
    specimen, factor = simulate_micrograph(SCENE).clean, scale * np.exp(1j * np.radians(degrees))
    y, x = np.indices(specimen.shape)
    before = (x + 1j * y - shift) / factor
    moved = ndimage.map_coordinates(specimen, [before.imag, before.real], order=1)
    fit = align_pair(exposure(specimen, 80000, 1), exposure(moved, 15000, 2))
    corners = np.array([200 + 200j, 1100 + 200j, 200 + 700j, 1100 + 700j])
    assert abs(fit.apply(corners) - (factor * corners + shift)).max() < 0.7
    assert fit.rotation_deg == pytest.approx(degrees, abs=0.05)


def test_other_fields_do_not_align():
    first, second = (simulate_micrograph(Scene(contaminants=0.2), seed).pixels for seed in (1, 2))
    for other in (second, first[::-1], np.zeros_like(first)):
        with pytest.raises(BadImageError, match="does not align"):
            align_pair(first, other)


def test_a_faint_smooth_specimen_is_not_swamped_by_fine_noise():
    specimen = simulate_micrograph(replace(SCENE, shape="asymmetric")).clean
    fit = align_pair(exposure(specimen, 80000, 1)[:-60, :-40], exposure(specimen, 8000, 2)[60:, 40:])
    corners = np.array([0, 1260 + 840j])
    assert abs(fit.apply(corners) - corners + 40 + 60j).max() < 2.5
