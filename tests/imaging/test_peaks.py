import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from picksort.imaging.patches import cut_patches, rotations, window
from picksort.imaging.peaks import find_peaks, shoulders, spread_out


@given(st.floats(3, 17), st.floats(3, 29))
def test_a_peak_is_found_between_pixels(y, x):
    rows, columns = np.indices((21, 33))
    positions, heights = find_peaks(torch.tensor(5 - ((rows - y) ** 2 + (columns - x) ** 2) / 10), 4)
    assert positions == pytest.approx(np.array([[y, x]]), abs=1e-3)
    assert heights == pytest.approx([5], abs=1e-3)


@pytest.mark.parametrize(("gap", "merged"), [(7, True), (12, False)])
def test_two_summits_of_one_hill_count_once(gap, merged):
    rows, columns = np.indices((31, 61))
    hills = [
        size * np.exp(-((rows - 15) ** 2 + (columns - x) ** 2) / 18)
        for size, x in ((1, 20), (0.95, 20 + gap))
    ]
    scores = torch.tensor(sum(hills))
    assert shoulders(scores, *find_peaks(scores, 2, 0.5), 15, 0.2).tolist() == [False, merged]


def test_a_flat_map_has_one_peak_at_most():
    assert len(find_peaks(torch.zeros(50, 70), 3)[0]) <= 1


@given(st.integers(0, 1000), st.integers(0, 80))
def test_spreading_out_is_the_greedy_rule(seed, count):
    points, kept = np.random.default_rng(seed).uniform(0, 40, (count, 2)), []
    for index, point in enumerate(points):
        if all(np.linalg.norm(point - points[other]) > 6 for other in kept):
            kept.append(index)
    assert np.flatnonzero(spread_out(points, 6)).tolist() == kept


def test_patches_are_slices_and_turn_about_their_centre():
    image = torch.arange(2 * 19 * 30, dtype=torch.float32).view(2, 19, 30)
    centre = torch.tensor([[8.0, 21.0]])
    assert torch.allclose(cut_patches(image, centre, 5)[0], image[:, 6:11, 19:24], atol=1e-2)
    turned = cut_patches(image, centre, 5, rotations(torch.tensor([math.pi / 2])))[0]
    assert torch.allclose(turned, image[:, 6:11, 19:24].rot90(1, (1, 2)), atol=1e-2)


def test_a_window_repeats_the_edge():
    image = np.arange(35.0).reshape(1, 5, 7)
    expected = np.pad(image, ((0, 0), (2, 0), (0, 3)), mode="edge")[:, :6, 4:]
    assert np.array_equal(window(torch.tensor(image), -2, 4, 4, 10), expected)
