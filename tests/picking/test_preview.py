"""The counts for each image, and the preview."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import EllipseCollection

import picksort
from picksort.io.images import write_mrc
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(501, 702), shape="sphere", diameter=24, snr=1.0, contaminants=0)


def two_sizes(seed=0):
    """Many small spheres among large ones. Gives the pixels, and the centres of each kind."""
    small = simulate_micrograph(replace(SCENE, diameter=14, coverage=0.06, snr=2), seed)
    large = simulate_micrograph(replace(SCENE, diameter=48, coverage=0.1), seed + 1)
    return small.pixels + 0.5 * large.clean, {14: small.centres_xy, 48: large.centres_xy}


def titled(figure, start):
    (axes,) = [own for own in figure.axes if (own.get_title() or own.get_title("left")).startswith(start)]
    return axes


def circles(axes):
    return [np.asarray(own.get_offsets()) for own in axes.collections if isinstance(own, EllipseCollection)]


def test_each_image_has_a_row_of_counts_with_its_mask_and_flags(tmp_path, cli):
    scenes = {"a": SCENE, "b": replace(SCENE, carbon=0.45), "c": replace(SCENE, coverage=0)}
    for name, scene in scenes.items():
        write_mrc(simulate_micrograph(scene).pixels, tmp_path / f"{name}.mrc", 5.0)
    (tmp_path / "d.mrc").write_bytes(b"cut")
    examples = pd.DataFrame(simulate_micrograph(SCENE).centres_xy[:20], columns=["x", "y"]).assign(
        image="a.mrc"
    )
    examples.to_csv(tmp_path / "clicks.csv", index=False)
    flags = "--examples", tmp_path / "clicks.csv", "--diameter", 24, "--method", "blob", "--all"
    done = cli("pick", tmp_path, *flags, "--out", tmp_path / "p.csv")
    assert "p_counts.csv" in done.out
    counts, picks = pd.read_csv(tmp_path / "p_counts.csv", index_col="image"), pd.read_csv(tmp_path / "p.csv")
    strong = picks[picks["score"] >= 0.5].groupby("image").size()
    assert counts["picks"].tolist()[:3] == [strong["a.mrc"], strong["b.mrc"], 0]
    assert counts["masked"].tolist()[:2] == pytest.approx([0, 0.45], abs=0.05)
    assert [counts["flags"].fillna("")[name] for name in ("a.mrc", "b.mrc", "d.mrc")] == [
        "",
        "masked",
        "skipped",
    ]
    assert "1 of the 3 images has over 40% masked as unlike the examples' ground: b.mrc." in done.err

    with pytest.warns(UserWarning, match="d.mrc"):
        result = picksort.pick(tmp_path, tmp_path / "clicks.csv", diameter=24, method="blob")
    np.testing.assert_array_equal(result.counts["picks"].astype(float), counts["picks"])
    whole = titled(result.figure(), "b.mrc")
    assert (whole.images[1].get_array()[..., 3] > 0).mean() == pytest.approx(
        counts["masked"]["b.mrc"], abs=0.01
    )


def test_the_close_up_and_the_gallery_show_the_picks_of_an_image_larger_than_its_detail():
    micrograph = simulate_micrograph(replace(SCENE, size=(801, 1103), snr=3))
    figure = picksort.pick(micrograph.pixels, diameter=24, method="blob", threshold=0.4).figure()
    close_up = titled(figure, "Close-up")
    picture, (columns, rows) = close_up.images[0].get_array().data, circles(close_up)[0].round().astype(int).T
    assert max(picture.shape) == 28 * 24
    assert np.median(picture[rows, columns]) < np.percentile(picture, 15)

    gallery = [titled(figure, start) for start in ("Picks, from", "The weakest", "Peaks just below")]
    best, weakest, below = ([float(own.get_text()) for own in axes.get_xticklabels()] for axes in gallery)
    assert best == sorted(best, reverse=True) and best[-1] == weakest[-1] >= 0.4 >= below[0]
    strip = gallery[0].images[0].get_array().data[..., 0]
    assert all(
        strip[27:33, 63 * tile + 27 : 63 * tile + 33].mean() < np.median(strip) - 30 for tile in range(6)
    )


def test_both_plausible_sizes_are_drawn_on_their_own_objects():
    pixels, centres = two_sizes()
    result = picksort.pick(pixels, method="blob")
    other = min(centres, key=lambda size: abs(size - result.figures()["other_diameter"]))
    figure = result.figure()
    assert "also plausible" in titled(figure, "Close-up").get_legend().get_texts()[1].get_text()
    drawn = (circles(figure.axes[0])[1] + 0.5) * 702 / 640 - 0.5
    assert np.median(np.linalg.norm(drawn[:, None] - centres[other], axis=2).min(axis=1)) < other / 4


def test_the_preview_is_drawn_only_on_demand_and_keeps_no_image(monkeypatch):
    pixels = simulate_micrograph(SCENE).pixels
    with monkeypatch.context() as patch:
        patch.setattr("picksort.picking.plots.preview.new_figure", pytest.fail)
        result, held = picksort.pick([pixels] * 5, diameter=24, method="blob"), weakref.ref(pixels)
    del pixels
    gc.collect()
    assert held() is None
    assert sum("picks" in axes.get_title() for axes in result.figure().axes) == 3
