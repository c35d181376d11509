"""TextonSVM and correlation, from examples to picks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

import picksort
from picksort.core.scoring import score_picks
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(401, 470), diameter=30, snr=0.5, contaminants=0)
XY = ["x", "y"]


@pytest.fixture(params=["texton", "correlation"])
def method(request):
    return request.param


def precision(picks, micrograph, diameter=30):
    truth = pd.DataFrame(micrograph.centres_xy, columns=XY).assign(image="0")
    return score_picks(picks, truth, diameter).average_precision


def test_a_saved_model_finds_and_centres_the_particles_of_another_image(method, tmp_path):
    first, second = (simulate_micrograph(SCENE, seed) for seed in (0, 1))
    model = tmp_path / "model.safetensors"
    own = picksort.pick(first.pixels, first.centres_xy[:15], diameter=30, method=method, save_model=model)
    pd.testing.assert_frame_equal(picksort.pick(first.pixels, model=model), own)
    picks = picksort.pick(second.pixels, model=model, keep_all=True)
    assert precision(picks, second) > 0.95
    assert np.median(cdist(second.centres_xy, picks[XY]).min(axis=1)) < 0.1 * 30
    assert pdist(picksort.pick(second.pixels, model=model, spacing=1.2, keep_all=True)[XY]).min() > 35.9


def test_retraining_textons_with_junk_ranks_look_alikes_lower():
    wanted, other = (
        simulate_micrograph(replace(SCENE, shape=shape, snr=1, gradient=0), seed)
        for seed, shape in enumerate(["asymmetric", "dimeric"])
    )
    image = np.hstack([wanted.pixels, other.pixels])
    examples = pd.DataFrame(wanted.centres_xy[:15], columns=XY)
    junk = pd.DataFrame(other.centres_xy[:10] + np.array([SCENE.size[1], 0]), columns=XY).assign(label="junk")
    before, after = (
        precision(picksort.pick(image, marks, diameter=30, method="texton", keep_all=True), wanted)
        for marks in (examples, pd.concat([examples, junk]))
    )
    assert after > before + 0.1


def test_it_works_with_no_examples(method):
    micrograph = simulate_micrograph(SCENE)
    assert (
        precision(picksort.pick(micrograph.pixels, diameter=30, method=method, keep_all=True), micrograph)
        > 0.9
    )


def test_small_noise_free_objects_are_told_by_their_colour(method):
    image = np.zeros((3, 91, 130), "u1")
    centres = np.array([(x, y) for x in range(12, 125, 21) for y in range(12, 85, 21)])
    rows, columns = np.indices(image.shape[1:])
    for index, (x, y) in enumerate(centres):
        image[index % 2][np.hypot(columns - x, rows - y) <= 4] = 200
    picks = picksort.pick(image, centres[::2][[0, 5, 10]], diameter=9, method=method, keep_all=True)
    assert cdist(centres[::2], picks[XY][:12]).min(axis=1).max() < 2


def test_real_ribosomes(method, shared):
    folder = shared("data/picking/ribosome")
    picks = picksort.pick(
        folder / "test", folder / "examples_20c.csv", diameter=56, method=method, keep_all=True
    )
    assert picksort.evaluate(picks, folder / "truth_test.csv", 56).curve.average_precision > 0.78
