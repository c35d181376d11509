import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from picksort.particles.methods.extraction import cut_boxes, extract_boxes, normalised, resized


@given(st.integers(4, 36), st.integers(4, 56), st.integers(4, 30))
def test_a_ramp_goes_on_past_the_edge(y, x, half):
    pixels = np.arange(41 * 61, dtype=np.uint16).reshape(41, 61)
    rows, columns = np.mgrid[y - half : y + half, x - half : x + half]
    box = cut_boxes(pixels, np.array([[y, x]]), 2 * half)[0]
    np.testing.assert_allclose(box, 61 * rows + columns, atol=1e-3)


def test_past_the_edge_lies_noise_like_the_background_with_no_pattern():
    pixels = np.random.default_rng(0).normal(100, 5, (151, 203))
    pixels[50:90, 10:50] -= 30  # The particle.
    box = cut_boxes(pixels, np.array([[70, 30]]), 128)[0]
    filled, real = box[:, :34], box[:, 34:]
    np.testing.assert_allclose(real, pixels[6:134, :94], rtol=1e-6)
    assert abs(filled.mean() - 100) < 0.5 and abs(filled.std() - 5) < 0.2
    for other in (np.roll(filled, 1, 0), np.roll(filled, 1, 1), real[:, 33::-1]):
        assert abs(np.corrcoef(filled.ravel(), other.ravel())[0, 1]) < 0.05


@given(st.floats(0.1, 100), st.floats(-1000, 1000), st.floats(-1, 1))
def test_gain_offset_and_ramp_make_no_difference(gain, offset, ramp):
    boxes = np.random.default_rng(0).normal(size=(2, 32, 32)).astype("f4")
    changed = (gain * (boxes + ramp * np.arange(32)) + offset).astype("f4")
    np.testing.assert_allclose(normalised(changed), normalised(boxes), atol=2e-3)


@given(st.integers(8, 32))
def test_rescaling_keeps_the_centre_and_slow_waves(half):
    def waves(size):
        y, x = 2 * np.pi * (np.mgrid[:size, :size] - size // 2) / size
        return (3 + np.cos(2 * x - 3 * y) + np.sin(y))[None]

    np.testing.assert_allclose(resized(waves(64), 2 * half), waves(2 * half), atol=1e-6)


def test_a_flat_box_stays_flat():
    assert not extract_boxes(np.full((50, 50), 1234.5), np.array([[25, 25]]), 32, 16).any()
