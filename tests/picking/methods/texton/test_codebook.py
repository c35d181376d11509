import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics.pairwise import additive_chi2_kernel

from picksort.picking.methods.texton.codebook import (
    R_TEXTONS,
    Codebook,
    chi_squared,
    nearest,
    normalise_locally,
    texton_bins,
)


def test_normalisation_is_the_papers_equation():
    image = np.random.default_rng(0).normal(50, 4, (2, 41, 57)).astype("f4")
    normalised = normalise_locally(torch.tensor(image), 15)
    for channel, y, x in [(0, 7, 7), (1, 20, 31), (0, 33, 49)]:
        window = image[channel, y - 7 : y + 8, x - 7 : x + 8]
        expected = (image[channel, y, x] - window.mean()) / window.std()
        assert normalised[channel, y, x] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("gain", "level"), [(1e-20, 0), (1e20, 0), (3, 6e4)])
def test_normalisation_ignores_gain_and_level(gain, level):
    image = torch.randn(1, 40, 51, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(
        normalise_locally(image * gain + level, 21), normalise_locally(image, 21), atol=0.01
    )


def test_normalisation_does_not_stretch_empty_regions_or_channels():
    image = 1e-3 * torch.randn(2, 60, 121, generator=torch.Generator().manual_seed(0))
    image[0, 20:40, 10:30] += 1
    image[1] = 7
    normalised = normalise_locally(image, 31)
    assert normalised[0, :, 80:].abs().max() < 0.1 < normalised[0, 30, 20]
    assert not normalised[1].any()


@given(st.integers(1, 2500), st.integers(1, 1000), st.integers(1, 30))
def test_nearest_agrees_with_all_distances(points, centres, length):
    rng = np.random.default_rng(points)
    points, centres = rng.normal(size=(points, length)), rng.normal(size=(centres, length))
    found = nearest(torch.tensor(points).float(), torch.tensor(centres).float()).numpy()
    distances = cdist(points, centres, "sqeuclidean")
    np.testing.assert_allclose(distances[np.arange(len(points)), found], distances.min(axis=1), atol=1e-4)


def test_chi_squared_agrees_with_scikit_learn():
    histograms = np.random.default_rng(0).poisson(0.7, (9, 16)).astype(float)
    np.testing.assert_allclose(squareform(chi_squared(histograms)), -additive_chi2_kernel(histograms) / 2)


def test_turned_textons_share_their_bins():
    textons = np.random.default_rng(0).normal(size=(150, 2, 5, 5))
    bins = texton_bins(np.concatenate([np.rot90(textons, turns, (2, 3)) for turns in range(4)]))
    assert (bins.reshape(4, 150, 3) == bins[:150]).all()
    assert len(set(bins[:, 0])) == R_TEXTONS
    assert bins[:, 0].max() < bins[:, 1].min() <= bins[:, 1].max() < bins[:, 2].min()


def test_an_image_whose_patches_are_all_textons_is_rebuilt_exactly():
    image = torch.randn(2, 13, 18, generator=torch.Generator().manual_seed(0))
    textons = image.unfold(1, 3, 1).unfold(2, 3, 1).permute(1, 2, 0, 3, 4).flatten(0, 1)
    codebook = Codebook(textons, texton_bins(textons.numpy()))
    labels = codebook.texton_map(image)
    assert labels[1:-1, 1:-1].flatten().tolist() == list(range(11 * 16))
    assert torch.equal(codebook.denoised(labels)[:, 1:-1, 1:-1], image[:, 1:-1, 1:-1])
