"""The picker stays off what is no particle, finds the size by itself, and says when it is not sure."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

import picksort
from picksort.io.images import write_mrc
from picksort.simulate.artefacts import ARTEFACTS, with_artefact, with_random_phases
from picksort.simulate.micrographs import Scene, simulate_micrograph
from tests.scenes import figures, simulated

SCENE = Scene(size=(401, 560), shape="barrel", diameter=30, coverage=0.25, snr=0.2, contaminants=0)
FILM = replace(SCENE, shape="sphere", carbon=0.35)


def places(picks):
    return picks[["x", "y"]].to_numpy()


def at(values, xy):
    return values[tuple(xy[:, ::-1].round().astype(int).T)]


def near(these, those, reach):
    """For each of these, whether one of those is within reach."""
    return cdist(these, those).min(axis=1, initial=np.inf) < reach


def clicked(micrograph, chosen=slice(20), **settings):
    return picksort.pick(micrograph.pixels, micrograph.centres_xy[chosen], **settings)


@pytest.fixture(scope="module")
def model():
    return clicked(simulate_micrograph(SCENE), diameter=30, pixel_size=5).model


@pytest.mark.parametrize("kind", ARTEFACTS)
def test_an_artefact_is_not_picked_and_changes_nothing_elsewhere(model, kind):
    micrograph = simulate_micrograph(SCENE, 1)
    pixels, spoilt = with_artefact(micrograph.pixels, kind)
    before, after = (places(picksort.pick(image, model=model)) for image in (micrograph.pixels, pixels))
    clear = before[~at(ndimage.maximum_filter(spoilt, 81), before)]
    assert len(clear) > 25
    assert near(clear, after, 3).mean() > 0.95
    assert (~near(after, micrograph.centres_xy, 15)).sum() <= 1


def test_noise_gives_no_picks_and_is_named(model):
    real = simulate_micrograph(SCENE, 1).pixels
    images = {
        "copy": with_random_phases(real),
        "ice": simulate_micrograph(replace(SCENE, coverage=0), 2).pixels,
        "hole": np.random.default_rng(0).poisson(3, SCENE.size),
        "real": real,
    }
    picks = picksort.pick(images, model=model, pixel_size=5)
    assert (picks["image"] != "real").sum() <= 1 and len(picks) > 60
    (note,) = (note for note in picks.notes if "noise" in note)
    assert "copy" in note and "real" not in note


def test_clearer_particles_than_in_training_are_not_taken_for_contamination(model):
    images, truth = simulated(replace(SCENE, snr=2, coverage=0.12), 1)
    assert figures(picksort.pick(images, model=model), truth)["f1"] > 0.95


def test_each_image_is_picked_at_its_own_pixel_size(model, tmp_path):
    fine = simulate_micrograph(replace(SCENE, size=(602, 840), diameter=60, pixel_size=2.5, snr=0.06), 3)
    write_mrc(simulate_micrograph(SCENE, 1).pixels, tmp_path / "a.mrc", 5.0)
    write_mrc(fine.pixels, tmp_path / "b.mrc", 2.5)
    picks = picksort.pick(tmp_path, model=model)
    second = picks[picks["image"].str.endswith("b.mrc")]
    assert near(fine.centres_xy, places(second), 15).mean() > 0.9
    assert set(second["diameter"]) == {60} and any("30 to 60 px" in note for note in picks.notes)


@pytest.mark.parametrize("kind", ARTEFACTS)
@pytest.mark.parametrize("with_clicks", [True, False])
def test_an_artefact_in_training_changes_neither_the_size_nor_the_picks(kind, with_clicks):
    micrograph = simulate_micrograph(replace(SCENE, shape="sphere"))
    pixels, spoilt = with_artefact(micrograph.pixels, kind)
    clear = micrograph.centres_xy[~at(ndimage.maximum_filter(spoilt, 81), micrograph.centres_xy)]
    picks = picksort.pick(pixels, clear[:20] if with_clicks else None, method="blob")
    assert picks.model.diameter == pytest.approx(30, rel=0.2)
    assert picks.model.contrast == "dark" and not picks.model.ground.cells
    assert near(clear, places(picks), 8).mean() > 0.9


def test_the_doubt_of_a_good_model_is_small(model):
    assert model.reliability.found >= 0.85 and model.reliability.false < 0.1


def test_carbon_is_masked_unless_the_mask_is_off():
    taught = clicked(simulate_micrograph(replace(FILM, carbon=0)), diameter=30, method="blob")
    micrograph = simulate_micrograph(replace(FILM, on_carbon=True), 1)
    masked, free = (picksort.pick(micrograph.pixels, model=taught.model, mask=on) for on in (True, False))
    in_hole = micrograph.centres_xy[~at(ndimage.maximum_filter(micrograph.carbon, 41), micrograph.centres_xy)]
    assert at(micrograph.carbon, places(masked)).sum() == 0 < at(micrograph.carbon, places(free)).sum()
    assert near(in_hole, places(masked), 8).mean() > 0.9
    assert masked.figures()["masked"] == pytest.approx(0.35, abs=0.08)
    assert free.figures()["masked"] == 0


@pytest.mark.parametrize("carbon_in_training", [0, 0.65])
def test_the_hole_is_kept_in_an_image_that_is_mostly_carbon(carbon_in_training):
    taught = clicked(
        simulate_micrograph(replace(FILM, carbon=carbon_in_training)), diameter=30, method="blob"
    )
    micrograph = simulate_micrograph(replace(FILM, carbon=0.65), 1)
    picks = picksort.pick(micrograph.pixels, model=taught.model)
    in_hole = micrograph.centres_xy[~at(ndimage.maximum_filter(micrograph.carbon, 41), micrograph.centres_xy)]
    assert near(in_hole, places(picks), 8).mean() > 0.9
    assert at(micrograph.carbon, places(picks)).sum() <= 2


@pytest.mark.parametrize("carbon_in_training", [0.35, 0.6])
def test_ground_that_was_clicked_on_is_not_masked(carbon_in_training):
    first = simulate_micrograph(replace(FILM, carbon=carbon_in_training, on_carbon=True))
    second = simulate_micrograph(replace(FILM, on_carbon=True), 1)
    on_film = at(ndimage.minimum_filter(first.carbon, 61), first.centres_xy)
    chosen = [*np.flatnonzero(on_film)[:3], *np.flatnonzero(~at(first.carbon, first.centres_xy))[:17]]
    picks = picksort.pick(second.pixels, model=clicked(first, chosen, diameter=30, method="blob").model)
    wanted = second.centres_xy[at(ndimage.minimum_filter(second.carbon, 61), second.centres_xy)]
    assert near(wanted, places(picks), 8).mean() > 0.75


def test_clicks_on_noise_give_no_picks_and_say_so():
    noise = simulate_micrograph(replace(SCENE, snr=1e-6))
    picks = clicked(noise, diameter=30, method="correlation")
    assert picks.empty and any("do not stand out from noise" in note for note in picks.notes)


@pytest.mark.parametrize("diameter", [None, 30])
def test_a_search_of_noise_gives_no_picks_and_says_so(diameter):
    images, _ = simulated(replace(SCENE, coverage=0), 2)
    picks = picksort.pick(images, diameter=diameter, method="blob")
    assert picks.empty and any("Nothing stands out from noise" in note for note in picks.notes)


@pytest.mark.parametrize(
    ("changes", "contrast"),
    [
        ({}, "dark"),
        ({"shape": "sphere", "diameter": 52, "stain": True}, "bright"),
        (
            {
                "shape": "sphere",
                "diameter": 11,
                "defocus": None,
                "snr": 12,
                "coverage": 0.005,
                "section": 0.3,
            },
            "dark",
        ),
    ],
)
def test_with_nothing_given_it_finds_the_size_and_the_contrast(changes, contrast):
    scene = replace(SCENE, **changes)
    images, truth = simulated(scene)
    picks = picksort.pick(images, method="blob")
    assert picks.model.diameter == pytest.approx(scene.diameter, rel=0.25)
    assert picks.model.contrast == contrast
    assert figures(picks, truth, scene.diameter)["f1"] > 0.8


def test_two_plausible_sizes_are_both_given():
    small, large = (
        simulate_micrograph(replace(SCENE, size=(601, 800), shape="sphere", snr=1, **changes), seed)
        for seed, changes in enumerate(
            [{"diameter": 16, "coverage": 0.04}, {"diameter": 64, "coverage": 0.15}]
        )
    )
    picks = picksort.pick(small.pixels + large.clean, method="blob")
    sizes = sorted([picks.model.diameter, picks.figures()["other_diameter"]])
    assert sizes == pytest.approx([16, 64], rel=0.3)
    assert any("There are also" in note for note in picks.notes)


@pytest.mark.parametrize(
    "changes",
    [
        {"shape": "rod", "diameter": 56, "snr": 0.1, "coverage": 0.35},
        {
            "shape": "icosahedral",
            "diameter": 80,
            "size": (801, 1000),
            "pixel_size": 1.5,
            "snr": 0.02,
            "coverage": 0.4,
        },
    ],
)
def test_long_particles_and_noisy_rings_get_one_pick_each(changes):
    micrograph = simulate_micrograph(replace(SCENE, **changes))
    each = (cdist(micrograph.centres_xy, places(clicked(micrograph))) < changes["diameter"] / 2).sum(axis=1)
    assert (each == 1).mean() > 0.9 and (each > 1).mean() < 0.04


def test_real_fields_give_as_many_nuclei_as_they_hold(shared):
    folder = shared("data/fields/nuclei")
    picks = picksort.pick(sorted((folder / "test").iterdir())[7], folder / "examples_20a.csv", diameter=28)
    source = picksort.open_images(picks["image"][0])
    field, xy = source.read(source.refs[0]).pixels[0], places(picks)
    inside = xy[((xy > 30) & (xy < [666, 490])).all(axis=1)]
    lone = inside[np.sort(cdist(inside, xy))[:, 1].argmax()]
    kept = ((30 - np.hypot(*(np.indices(field.shape) - lone[::-1, None, None]))) / 6).clip(0, 1)
    noise = np.random.default_rng(0).normal(157, 6.3, (2, *field.shape))
    single = kept * field + (1 - kept) * noise[1]
    images = {"empty": noise[0], "single": single}
    # The nucleus is near the top, where the text would lie across it.
    images |= {
        "text": with_artefact(single[::-1], "text")[0],
        "scale bar": with_artefact(single, "scale bar")[0],
    }
    counts = picksort.pick(images, model=picks.model)["image"].value_counts().to_dict()
    assert counts == {"single": 1, "text": 1, "scale bar": 1}


def test_real_faint_particles_are_picked_in_the_hole_only(shared):
    folder = shared("data/picking/viral")
    truth = pd.read_csv(folder / "truth_test.csv")
    picks = picksort.pick(folder / "test", folder / "examples_20a.csv")
    assert 40 <= picks.model.diameter <= 60 and picks.figures()["other_diameter"] < 25
    assert len(picks) < 1.7 * len(truth)
    with_carbon = picks[picks["image"] == picks["image"].min()]
    assert len(with_carbon) > 100 and with_carbon.query("y > 560 + 0.4 * x").empty
    assert picksort.evaluate(picks, folder / "truth_test.csv", 60).figures()["f1"] > 0.68
    assert any("faint" in note for note in picks.notes)
