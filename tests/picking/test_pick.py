from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import picksort
from picksort.picking.methods import scan
from picksort.simulate.micrographs import simulate_micrograph
from tests.scenes import SCENE, figures, misses, simulated

IMAGES, TRUTH = simulated()
CLICKS = TRUTH.head(15).copy()
CLICKS[["x", "y"]] += np.random.default_rng(0).normal(0, 2, (15, 2))


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """The picks from 15 sloppy clicks and nothing else, and the saved model."""
    path = tmp_path_factory.mktemp("model") / "picker.safetensors"
    return picksort.pick(IMAGES, CLICKS, save_model=path), path


def test_a_few_clicks_are_all_it_needs(learnt):
    picks, _ = learnt
    assert list(picks.columns) == ["image", "x", "y", "score", "diameter", "contrast"]
    assert figures(picks, TRUTH)["f1"] > 0.93
    assert picks["score"].between(0.5, 1).all()
    assert picks.attrs["diameter"] == pytest.approx(30, rel=0.25)
    assert picks.attrs["contrast"] == "dark"


def test_centres_are_unbiased_and_better_than_the_clicks(learnt):
    errors = misses(learnt[0], TRUTH)
    assert np.abs(np.median(errors, axis=0)).max() < 0.35
    assert np.median(np.linalg.norm(errors, axis=1)) < 1.6


def test_a_saved_model_gives_the_same_picks(learnt):
    pd.testing.assert_frame_equal(picksort.pick(IMAGES, model=learnt[1]), learnt[0])


def test_a_model_applies_at_another_pixel_size(learnt):
    picks, model = learnt
    larger = {name: ndimage.zoom(image, 3, grid_mode=True, mode="nearest") for name, image in IMAGES.items()}
    found = picksort.pick(larger, model=model, diameter=3 * picks.attrs["diameter"])
    found[["x", "y"]] = (found[["x", "y"]] + 0.5) / 3 - 0.5
    assert np.median(np.abs(misses(found, picks))) < 0.1


def test_tiles_lose_and_double_nothing(learnt, monkeypatch):
    monkeypatch.setattr(scan, "TILE", 70)
    tiled = picksort.pick(IMAGES, model=learnt[1])
    assert len(tiled) == len(learnt[0])
    assert np.abs(misses(tiled, learnt[0])).max() < 0.1


def test_all_adds_the_weak_picks_and_a_threshold_cuts(learnt):
    picks, model = learnt
    everything = picksort.pick(IMAGES, model=model, keep_all=True)
    assert len(everything) > 2 * len(picks)
    assert everything[everything["score"] >= 0.5].to_numpy().tolist() == picks.to_numpy().tolist()
    assert len(picksort.pick(IMAGES, model=model, threshold=0.8)) == (picks["score"] >= 0.8).sum()


def test_an_empty_field_gives_next_to_no_picks(learnt):
    empty = simulate_micrograph(replace(SCENE, coverage=0), 9).pixels
    assert len(picksort.pick(empty, model=learnt[1])) <= 2


def test_other_channels_are_refused(learnt):
    with pytest.raises(picksort.PicksortError, match="2 channel"):
        picksort.pick(np.stack([IMAGES["m0"], IMAGES["m1"]]), model=learnt[1])


def test_a_second_round_learns_from_classes_and_saves_whole(learnt, tmp_path):
    picks = picksort.pick(IMAGES, model=learnt[1], rounds=2, save_model=tmp_path / "second")
    assert picks.attrs["rounds"] == 2
    assert figures(picks, TRUTH)["f1"] > 0.93
    assert picksort.load_picker(tmp_path / "second").picker.partner is not None
    pd.testing.assert_frame_equal(picksort.pick(IMAGES, model=tmp_path / "second"), picks)


def test_phase_flipping_skips_images_without_a_ctf_and_stays_with_the_model(tmp_path):
    ctfs = [vars(simulate_micrograph(SCENE, seed).ctf) for seed in range(2)]
    table = pd.DataFrame(ctfs).assign(image=["m0", "m1"], pixel_size=SCENE.pixel_size)
    with pytest.warns(UserWarning, match="m2"):
        picks = picksort.pick(
            IMAGES, CLICKS, diameter=30, method="blob", ctf=table, save_model=tmp_path / "m"
        )
    assert figures(picks, TRUTH[TRUTH["image"] != "m2"])["f1"] > 0.8
    with pytest.raises(picksort.PicksortError, match="`ctf`"):
        picksort.pick(IMAGES, model=tmp_path / "m")


def test_it_teaches_itself_bright_particles():
    images, truth = simulated(replace(SCENE, stain=True))
    picks = picksort.pick(images, diameter=30)
    assert picks.attrs["contrast"] == "bright"
    assert figures(picks, truth)["f1"] > 0.85


def test_colour_and_junk_tell_look_alikes_apart():
    """Two kinds of equal grey value, which differ only in which channel is the stronger."""
    rng = np.random.default_rng(0)
    centres = np.mgrid[20:280:30, 20:340:30].reshape(2, -1).T + rng.integers(-4, 5, (99, 2))
    wanted = rng.random(99) < 0.5
    image = np.zeros((291, 351, 3))
    image[centres[:, 0], centres[:, 1]] = np.where(wanted[:, None], [3, 2, 1], [2, 3, 1])
    image = 100 * ndimage.gaussian_filter(image, (4, 4, 0)) + rng.normal(0, 0.1, image.shape)
    spots = pd.DataFrame({"image": "0", "x": centres[:, 1], "y": centres[:, 0]})
    examples = pd.concat([spots[wanted].head(10), spots[~wanted].head(5).assign(label="Junk")])
    picks = picksort.pick(image, examples, diameter=16)
    assert figures(picks, spots[wanted], 16)["f1"] > 0.97
    assert picks.attrs["margin"] == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_blob_finds_the_contrast_and_the_centres(sign):
    images, truth = simulated(replace(SCENE, shape="sphere", contaminants=0))
    picks = picksort.pick({name: sign * image for name, image in images.items()}, diameter=30, method="blob")
    assert picks.attrs["contrast"] == ("dark" if sign == 1 else "bright")
    assert figures(picks, truth)["f1"] > 0.85
    assert np.abs(np.median(misses(picks, truth), axis=0)).max() < 0.3


def test_contrast_overrides_and_one_array_takes_bare_examples():
    assert (
        picksort.pick(IMAGES["m0"], diameter=30, method="blob", contrast="bright").attrs["contrast"]
        == "bright"
    )
    picks = picksort.pick(IMAGES["m0"], CLICKS[["x", "y"]].to_numpy(), diameter=30, method="blob")
    assert figures(picks.assign(image="m0"), TRUTH[TRUTH["image"] == "m0"])["f1"] > 0.8


def test_real_ribosomes(shared):
    folder = shared("data/picking/ribosome")
    picks = picksort.pick(folder / "test", folder / "examples_20a.csv", diameter=56, keep_all=True)
    result = picksort.evaluate(picks, folder / "truth_test.csv", 56, threshold=0.5).figures()
    assert result["average_precision"] > 0.82
    assert result["f1"] > 0.8
