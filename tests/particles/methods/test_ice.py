import math

import numpy as np
import pytest

from picksort.particles.methods.ice import ice_ring


def noise(shape=(601, 830)):
    return np.random.default_rng(0).normal(100, 1, shape)


@pytest.mark.parametrize(("spacing", "pixel_size"), [(3.67, 1.5), (3.9, 0.83), (3.44, 1.1)])
def test_a_crystal_stands_out_and_a_lattice_of_another_spacing_does_not(spacing, pixel_size):
    y, x = np.indices(noise().shape) * pixel_size

    def with_lattice(period):
        return noise() + 0.3 * np.cos(2 * np.pi * (0.6 * x + 0.8 * y) / period) * (x > x.mean())

    assert ice_ring(with_lattice(spacing), pixel_size) > 2
    assert ice_ring(with_lattice(6.0), pixel_size) < 1.1


def test_the_broad_ring_of_vitreous_ice_is_no_crystal():
    k = np.hypot(np.fft.fftfreq(601, 1.1)[:, None], np.fft.rfftfreq(830, 1.1))
    gain = np.sqrt(1 + 0.5 * np.exp(-0.5 * ((k - 1 / 3.7) / 0.03) ** 2))
    assert ice_ring(np.fft.irfft2(np.fft.rfft2(noise()) * gain), 1.1) < 1.1


def test_large_pixels_and_tiny_images_cannot_tell():
    assert math.isnan(ice_ring(noise(), 1.8)) and math.isnan(ice_ring(noise((20, 31)), 1.0))
