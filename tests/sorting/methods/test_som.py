import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minisom import MiniSom
from scipy.spatial.distance import cdist, pdist

from picksort.sorting.methods.som import Layout, grid_distances, lay_out, nearest_nodes, train_som


def test_a_sheet_is_laid_out_flat():
    points = np.random.default_rng(0).random((900, 2), np.float32) * np.float32([5, 8])
    codebook = train_som(points, (5, 8))
    assert np.corrcoef(pdist(codebook), grid_distances((5, 8))[np.triu_indices(40, 1)])[0, 1] > 0.95
    assert (nearest_nodes(points, codebook) == cdist(points, codebook).argmin(axis=1)).all()


def test_the_quantisation_error_is_no_worse_than_minisoms():
    points = np.random.default_rng(0).standard_normal((400, 7), np.float32)
    rival = MiniSom(6, 7, 7, random_seed=0)
    rival.train(points, 4000, random_order=True)
    assert cdist(points, train_som(points, (6, 7))).min(axis=1).mean() <= rival.quantization_error(points)


def test_maps_trained_together_equal_maps_trained_alone():
    points = np.random.default_rng(0).standard_normal((3, 50, 4), np.float32)
    assert train_som(points, (3, 4)) == pytest.approx(
        np.stack([train_som(each, (3, 4)) for each in points]), abs=1e-4
    )


@given(st.integers(1, 30), st.integers(1, 70), st.integers(1, 5), st.integers(1, 7), st.sampled_from([0, 1]))
def test_any_points_are_placed(count, width, rows, columns, spread):
    points = np.random.default_rng(0).standard_normal((count, width), np.float32) * spread
    layout = lay_out(points, (rows, columns))
    shown = layout.representatives()
    assert layout.sizes.sum() == count and np.isfinite(layout.distances).all()
    assert (layout.nodes[shown[shown >= 0]] == np.flatnonzero(layout.sizes)).all()


def test_a_node_shows_the_most_typical_of_its_commonest_class():
    layout, classes = (
        Layout((1, 3), np.array([0, 0, 0, 0, 2]), np.array([0.1, 0.4, 0.3, 0.2, 1])),
        np.array([-1, 1, 1, 0, -1]),
    )
    assert layout.representatives(classes).tolist() == [2, -1, 4]
    assert layout.tally(classes, 2).tolist() == [[1, 2, 1], [0, 0, 0], [0, 0, 1]]
