import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from picksort.imaging.enlarge import enlarge


@given(st.integers(1, 9), st.integers(1, 9), st.floats(0.5, 4), st.floats(-1, 2))
def test_it_agrees_with_scipy(height, width, factor, origin):
    coarse = np.random.default_rng(0).normal(size=(2, height, width)).astype("f4")
    places = (np.indices((17, 22)) - origin) / factor
    expected = [map_coordinates(plane, places, order=1, mode="nearest") for plane in coarse]
    np.testing.assert_allclose(enlarge(torch.tensor(coarse), (17, 22), factor, origin), expected, atol=1e-4)
