import math
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage

from picksort.imaging import normalise, resample
from picksort.imaging.normalise import flatten, noise_level
from picksort.imaging.resample import blur, from_shrunk, shrink, to_shrunk


@given(st.floats(0.5, 9), st.integers(150, 181), st.integers(200, 231))
@example(0.996, 150, 200)
def test_shrinking_keeps_a_blob_where_it_is(factor, height, width):
    centre = np.array([71.3, 118.8])
    y, x = np.indices((height, width))
    small = shrink(np.exp(-((y - centre[0]) ** 2 + (x - centre[1]) ** 2) / 300)[None], factor)[0].numpy()
    assert small.shape == (math.ceil(height / factor), math.ceil(width / factor))
    assert from_shrunk(np.array(ndimage.center_of_mass(small)), factor) == pytest.approx(centre, abs=0.1)
    assert from_shrunk(to_shrunk(centre, factor), factor) == pytest.approx(centre)


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.float16, ">f4"])
def test_every_pixel_type_shrinks_as_float32_does(kind):
    pixels = np.random.default_rng(0).integers(90, 128, (2, 67, 101)).astype(kind)
    assert torch.equal(shrink(pixels, 5.4), shrink(pixels.astype(np.float32), 5.4))


@pytest.mark.parametrize(("sigma", "tolerance"), [(0.6, 1e-4), (2.5, 1e-4), (14, 0.01)])
def test_blur_agrees_with_scipy(sigma, tolerance):
    image = np.random.default_rng(0).random((91, 140), dtype=np.float32) + np.linspace(
        0, 0.3, 140, dtype="f4"
    )
    options = {"sigma": sigma, "mode": "constant", "radius": math.ceil(3 * sigma)}
    expected = ndimage.gaussian_filter(image, **options) / ndimage.gaussian_filter(
        np.ones_like(image), **options
    )
    assert np.abs(blur(torch.tensor(image)[None], sigma)[0].numpy() - expected).max() < tolerance


def test_flattening_forgets_gain_and_offset():
    image = torch.randn(1, 120, 151, generator=torch.Generator().manual_seed(0))
    assert float(noise_level(image)) == pytest.approx(1, abs=0.05)
    assert torch.allclose(flatten(image * 400 + 9000, 20), flatten(image.clone(), 20), atol=1e-3)


@given(st.integers(1, 5000))
def test_the_high_quantile_is_torchs(count):
    rows = torch.rand(3, count, generator=torch.Generator().manual_seed(count))
    expected = rows.quantile(0.99, dim=1, keepdim=True)  # Its last bit differs between releases of torch.
    torch.testing.assert_close(normalise._high_quantile(rows, 0.99), expected, rtol=1e-6, atol=0)


@given(st.floats(0.4, 12), st.integers(1, 60), st.integers(1, 60), st.sampled_from([1, 70, 500]))
def test_shrinking_in_strips_changes_nothing(factor, height, width, strip):
    pixels = np.random.default_rng(0).random((2, height, width))
    with mock.patch.object(resample, "_STRIP_PIXELS", strip):
        in_strips = shrink(pixels, factor)
    torch.testing.assert_close(in_strips, shrink(pixels, factor))
