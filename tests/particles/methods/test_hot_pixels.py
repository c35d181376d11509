import numpy as np
import pytest

from picksort.particles.methods.hot_pixels import without_hot_pixels


@pytest.mark.parametrize("kind", ["f4", "f2", "u2", "i2"])
def test_single_pixels_and_small_clusters_are_replaced_even_in_a_corner(kind):
    clean = np.random.default_rng(0).normal(1000, 10, (201, 333)).astype(kind)
    spoilt = clean.copy()
    spoilt[0, 0], spoilt[200, 100], spoilt[50:52, 70:72] = 3000, 0, 1200
    mended, count = without_hot_pixels(spoilt)
    assert count == (mended != clean).sum() == 6 and spoilt[0, 0] == 3000
    assert np.abs(mended.astype(float) - clean).max() < 50


@pytest.mark.parametrize("dose", [0.002, 0.05, 1, 30])
def test_a_counting_cameras_noise_is_left_alone(dose):
    assert without_hot_pixels(np.random.default_rng(1).poisson(dose, (700, 901)).astype("u1"))[1] == 0


def test_a_gold_bead_is_left_alone():
    pixels = np.random.default_rng(2).normal(size=(301, 400))
    pixels[np.hypot(*np.ogrid[-100:201, -100:300]) < 5.5] -= 30
    assert without_hot_pixels(pixels)[1] == 0
