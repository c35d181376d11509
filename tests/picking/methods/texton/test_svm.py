import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from picksort.picking.methods.texton import svm
from picksort.picking.methods.texton.codebook import Codebook, texton_bins
from picksort.picking.methods.texton.lookup import decisions
from picksort.picking.methods.texton.samples import Samples, synthetic_negatives
from picksort.picking.methods.texton.windows import Texture, Windows, zone_areas


@pytest.fixture(scope="module")
def codebook():
    textons = np.random.default_rng(0).normal(size=(130, 2, 3, 3))
    return Codebook(torch.tensor(textons), texton_bins(textons))


def exact_kernel(first, second):
    return np.minimum(first[:, None], second).sum(axis=-1)


@given(
    diameter=st.floats(8, 14),
    shape=st.tuples(st.integers(6, 13), st.integers(6, 13)),
    windows=st.sampled_from([Windows(), Windows(1, 2, (), square=True), Windows(0.6, 3), Windows(1.3, 1.5)]),
    stride=st.integers(1, 3),
)
def test_the_look_up_equals_the_exact_kernel_svm(codebook, diameter, shape, windows, stride):
    rng = np.random.default_rng(0)
    zones = windows.zones(diameter)
    border, areas = len(zones) // 2, zone_areas(zones)
    texture = Texture(rng.integers(130, size=np.add(shape, 2 * border)).astype("i2"), border, codebook)
    examples = texture.histograms(rng.uniform(0, np.subtract(shape, 1), (8, 2)), zones)
    histograms = np.concatenate([examples, *synthetic_negatives(examples, areas)])
    samples = Samples(histograms, np.arange(32) < 8, rng.uniform(0.01, 0.1, 32))
    exact = SVC(C=svm._COST, kernel=exact_kernel, tol=1e-6)
    exact.fit(histograms.reshape(32, -1), samples.is_particle, samples.weights)
    places = np.moveaxis(np.indices(shape), 0, -1)[::stride, ::stride]
    expected = exact.decision_function(
        texture.histograms(places.reshape(-1, 2), zones).reshape(-1, histograms[0].size)
    )

    def looked_up(machine):
        scores = decisions(texture.labels, codebook.bins, zones, machine.table(areas), stride)
        assert scores.shape == places.shape[:2]
        return scores.ravel()

    same = svm.Svm(histograms[exact.support_], exact.dual_coef_[0], exact.intercept_[0])
    np.testing.assert_allclose(looked_up(same), expected, atol=2e-5)
    np.testing.assert_allclose(looked_up(svm.Svm.train(samples)), expected, atol=5e-3)


def test_histograms_count_the_pixels_of_each_window(codebook):
    labels = np.zeros((21, 25), "i2")
    labels[8:13, 10:15] = 5
    zones = Windows(1, 2, (), square=True).zones(5)
    inside, crown = Texture(labels, 7, codebook).histograms(np.array([[3.2, 4.9]]), zones)[0]
    assert zone_areas(zones).tolist() == [25, 96]
    assert np.flatnonzero(inside == 1).tolist() == codebook.bins[5].tolist()
    assert np.flatnonzero(crown == 1).tolist() == codebook.bins[0].tolist()


def test_the_synthetic_negatives_are_the_papers():
    v1, v2 = [1.0, 0.0], [0.25, 0.75]
    negatives = synthetic_negatives(np.array([[v1, v2]]), np.array([10, 30]))
    assert [own[0].tolist() for own in negatives] == [[v2, v2], [v1, v1], [v2, v1]]


@given(st.floats(12, 20), st.floats(0.6, 1.3), st.floats(1.5, 3))
def test_every_zone_has_pixels_and_is_symmetric(diameter, neighbourhood, crown):
    zones = Windows(neighbourhood, crown).zones(diameter)
    assert len(zone_areas(zones)) == 4 and zone_areas(zones).all()
    assert (zones == np.rot90(zones)).all()
