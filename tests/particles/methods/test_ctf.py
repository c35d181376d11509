import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import BadImageError
from picksort.particles.methods.ctf import Ctf, ctf_values, frequencies
from picksort.particles.methods.ctf_fit import Search, fit_ctf
from picksort.particles.methods.spectrum import given_spectrum, power_spectrum


def ice(ctf, shape, pixel_size, strength=0.8, fading=15):
    """Amorphous ice through a lens, under shot noise."""
    specimen, noise = np.random.default_rng(0).normal(size=(2, *shape))
    ky, kx = frequencies(shape, pixel_size)
    transfer = (ctf.on_grid(shape, pixel_size) * torch.exp(-fading * (ky**2 + kx**2))).numpy()
    return 50 + strength * np.fft.irfft2(np.fft.rfft2(specimen) * transfer, shape) + noise


@given(st.floats(3000, 80000), st.floats(0, 2000), st.floats(-180, 180), st.floats(0, 180), st.floats(0, 6.3))
def test_the_formula(defocus, half, angle, shift, direction):
    k, length = 0.11, 0.025079  # At 200 kV.
    local = defocus + half * math.cos(2 * (direction - math.radians(angle)))
    phase = math.pi * length * local * k**2 - math.pi / 2 * 1.4e7 * length**3 * k**4
    parameters = Ctf(defocus + half, defocus - half, angle, shift, 200, 1.4, 0.07).as_tensor()
    value = ctf_values(
        parameters, torch.tensor([k * math.sin(direction)]), torch.tensor([k * math.cos(direction)])
    )
    assert float(value) == pytest.approx(math.sin(phase + math.radians(shift) + math.asin(0.07)), abs=0.003)


@pytest.mark.parametrize("defocus", [5000, 12000, 35000, 80000])
@pytest.mark.parametrize(("shape", "pixel_size"), [((900, 1301), 1.3), ((801, 600), 2.6)])
def test_defocus_and_astigmatism_are_recovered(defocus, shape, pixel_size):
    true = Ctf(defocus + 600, defocus - 600, 125)
    fit = fit_ctf(power_spectrum(ice(true, shape, pixel_size), pixel_size, 4), Ctf(0))
    assert not fit.failure and fit.resolution < 8
    assert (fit.ctf.defocus_u, fit.ctf.defocus_v) == pytest.approx((true.defocus_u, true.defocus_v), abs=120)
    assert fit.ctf.defocus_angle == pytest.approx(125, abs=6)


def test_the_fit_resolution_ranks_images_whose_rings_all_outlast_the_band():
    images = (ice(Ctf(12300, 11700, 30), (901, 1100), 1.0, 2, fading) for fading in (6, 12, 18))
    fits = [fit_ctf(power_spectrum(pixels, 1.0, Search().judged), Ctf(0)) for pixels in images]
    sharp, middling, blurred = (fit.resolution for fit in fits)
    assert sharp + 0.3 < middling < blurred - 0.3 < 3.7
    # The rings sink into the noise where the envelope has fallen to one level.
    assert blurred / middling == pytest.approx((18 / 12) ** 0.5, rel=0.1)


@pytest.mark.parametrize("shift", [0, 40, 90, 140])
def test_a_phase_plates_shift(shift):
    spectrum = power_spectrum(ice(Ctf(7200, 6800, 20, shift), (1024, 1024), 1.5), 1.5, 4)
    found = fit_ctf(spectrum, Ctf(0), Search(phase_plate=True)).ctf
    assert found.phase_shift == pytest.approx(shift, abs=5) and found.defocus == pytest.approx(7000, abs=80)


@pytest.mark.parametrize("shape", [(512, 512), (401, 601)])
def test_a_given_spectrum(shape):
    amplitudes = abs(np.fft.fftshift(np.fft.fft2(ice(Ctf(16000, 14000, 60), shape, 1.8, 1.5))))
    found = fit_ctf(given_spectrum(amplitudes, 1.8), Ctf(0)).ctf
    assert found.defocus == pytest.approx(15000, abs=80) and found.defocus_angle == pytest.approx(60, abs=4)


@pytest.mark.parametrize(
    ("ctf", "strength", "search"),
    [
        (Ctf(15000), 0, Search()),
        (Ctf(15000), 0, Search(phase_plate=True)),
        (Ctf(15000), 1, Search(20000, 50000)),
        (Ctf(40000, 20000), 1, Search()),
    ],
)
def test_what_cannot_be_fitted_is_flagged(ctf, strength, search):
    assert fit_ctf(power_spectrum(ice(ctf, (700, 700), 1.8, strength), 1.8, 4), Ctf(0), search).failure


@pytest.mark.parametrize("pixels", [np.ones((300, 300)), np.eye(50), np.indices((300, 300))[0]])
def test_images_with_no_spectrum_are_refused_or_flagged(pixels):
    try:
        assert fit_ctf(power_spectrum(pixels, 2, 4), Ctf(0)).failure
    except BadImageError as error:
        assert str(error).startswith("it")
