import numpy as np

from picksort.simulate.cells import simulate_cells


def test_cells_are_seeded_and_follow_their_shares():
    images, labels = simulate_cells(12, size=33, shares=(0, 0, 0.5, 0.5, 0), seed=3)
    assert images.shape == (12, 3, 33, 33) and set(labels) == {"metaphase", "anaphase"}
    assert np.array_equal(images, simulate_cells(12, size=33, shares=(0, 0, 0.5, 0.5, 0), seed=3)[0])
    assert not np.array_equal(images, simulate_cells(12, size=33, shares=(0, 0, 0.5, 0.5, 0), seed=4)[0])
