"""What ``pick`` works out for itself: diameter, contrast, row order, margin, threshold and excerpts."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.picking.methods.calibration import calibrate, likely_count
from picksort.picking.methods.excerpts import excerpts
from picksort.picking.methods.margin import WIDEST, fade, infer_margin
from picksort.picking.methods.picker import Marked
from picksort.picking.methods.profiles import Rings, ring_radii
from picksort.simulate.micrographs import Scene, simulate_micrograph


def rings_of(scene, mirrored=False):
    micrograph = simulate_micrograph(scene)
    pixels = micrograph.pixels[::-1].copy() if mirrored else micrograph.pixels
    return Rings.around(torch.tensor(pixels)[None], micrograph.centres_xy[:20, ::-1], ring_radii(1.5, 130))


@pytest.mark.parametrize(
    ("shape", "diameter", "stain"),
    [("sphere", 12, False), ("asymmetric", 40, False), ("icosahedral", 60, False), ("barrel", 30, True)],
)
def test_diameter_and_contrast_come_from_the_examples(shape, diameter, stain):
    rings = rings_of(Scene(size=(501, 700), shape=shape, diameter=diameter, stain=stain, snr=0.5))
    rings.check_row_order()
    assert rings.diameter() == pytest.approx(diameter, rel=0.25)
    assert rings.contrast() == ("bright" if stain else "dark")


def test_mirrored_examples_are_noticed():
    with pytest.raises(PicksortError, match="mirrored"):
        rings_of(Scene(size=(501, 700)), mirrored=True).check_row_order()


def test_clicks_on_noise_give_no_diameter():
    with pytest.raises(PicksortError, match="`diameter`"):
        rings_of(Scene(size=(501, 700), snr=1e-6)).diameter()


def test_the_margin_spares_cells_and_clicked_places():
    assert infer_margin(True, np.array([5.0])) == 0
    assert infer_margin(False, np.array([5.0])) == WIDEST
    assert fade(np.array([0.63]), infer_margin(False, np.array([0.63, 4.0]))) == pytest.approx(1)
    assert (np.diff(fade(np.linspace(0, 1, 20), 1.0)) > 0).all()


@pytest.mark.parametrize("guess", [220, 300, 400])
def test_the_cut_falls_in_the_gap_despite_a_rough_count(guess):
    rng = np.random.default_rng(0)
    heights = np.sort(np.concatenate([rng.normal(4, 0.6, 300), rng.normal(-4, 1, 2000)]))[::-1]
    assert (calibrate(heights, guess, 0.25).score(heights) >= 0.5).sum() == pytest.approx(300, abs=3)


def test_the_cut_rises_above_junk_but_not_above_the_particles():
    rng = np.random.default_rng(0)
    kinds = [rng.normal(5, 0.4, 100), rng.normal(3, 0.4, 100), rng.normal(-4, 1, 2000)]
    heights = np.sort(np.concatenate(kinds))[::-1]
    for junk, passing in ((np.arange(105, 200, 10), 100), (np.arange(1, 6), 200)):
        cut = calibrate(heights, 160, 0.25, junk_ranks=junk)
        assert (cut.score(heights) >= 0.5).sum() == pytest.approx(passing, abs=5)


def test_held_out_ranks_give_the_count():
    rng = np.random.default_rng(0)
    counts = [likely_count(rng.choice(500, 20, replace=False) + 1.0) for _ in range(50)]
    assert np.median(counts) == pytest.approx(500, rel=0.12)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_excerpts_hold_each_mark_once_on_its_own_pixel(seed, count):
    image = torch.arange(900 * 1301, dtype=torch.float32).view(1, 900, 1301)
    marks = np.random.default_rng(seed).integers(0, [900, 1301], (count + 2, 2)).astype(float)
    parts = excerpts(Marked(image, marks[2:], marks[:2]), 100_000, 10)
    assert sum(part.image.numel() for part in parts) < 110_000
    for name, expected in (("examples", marks[2:]), ("junk", marks[:2])):
        values = [int(part.image[0, int(y), int(x)]) for part in parts for y, x in getattr(part, name)]
        assert sorted(values) == sorted(expected @ [1301, 1])
