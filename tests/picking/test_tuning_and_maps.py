import numpy as np
import pandas as pd
import pytest
import torch
from scipy.ndimage import map_coordinates

from picksort.imaging.resample import to_shrunk
from picksort.io.images import read_image, write_mrc
from picksort.picking.methods.picker import Lesson, Marked
from picksort.picking.methods.texton import search
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.picking.methods.texton.windows import Windows
from picksort.picking.models import load_picker
from picksort.simulate.micrographs import Scene, simulate_micrograph


@pytest.fixture
def job(tmp_path, cli):
    """Runs ``pick`` on one image, beside which lie its ``truth.csv`` and ``examples.csv``."""
    micrograph = simulate_micrograph(Scene(size=(331, 402), diameter=30, snr=0.03, contaminants=0))
    (tmp_path / "in").mkdir()
    write_mrc(micrograph.pixels, tmp_path / "in/a.mrc", 5.0)
    truth = pd.DataFrame(micrograph.centres_xy, columns=["x", "y"]).assign(image="in/a.mrc")
    truth.to_csv(tmp_path / "truth.csv", index=False)
    truth[:8].to_csv(tmp_path / "examples.csv", index=False)
    common = ["--examples", tmp_path / "examples.csv", "--diameter", 30, "--out", tmp_path / "picks.csv"]
    return lambda *flags: cli("pick", tmp_path / "in", *common, *flags)


def test_tuning_makes_up_for_too_large_a_diameter(job, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "NEIGHBOURHOODS", (0.6, 1.0))
    monkeypatch.setattr(search, "CROWNS", (1.5, 3.0))
    monkeypatch.setattr(search, "_CHANCE", 0.1)
    model, truth = tmp_path / "model.safetensors", tmp_path / "truth.csv"
    figures = job(
        "--method", "texton", "--diameter", 70, "--tune", truth, "--save-model", model, "--json"
    ).json
    trials = pd.DataFrame(figures["tuning"]).set_index(["neighbourhood", "crown"])["average_precision"]
    chosen = figures["neighbourhood"], figures["crown"]
    assert len(trials) == 4 and chosen[0] == 0.6 and trials[chosen] == trials.max()
    picker = load_picker(model).picker
    assert picker.windows == Windows(*chosen) and (picker.zones == picker.windows.zones(20)).all()
    assert (tmp_path / "picks_tuning.png").read_bytes().startswith(b"\x89PNG")


def test_a_gain_that_chance_could_give_leaves_the_default():
    precisions = {Windows(): 0.8, Windows(0.8, 2): 0.83, Windows(0.6, 2): 0.7}
    assert search.best_windows(precisions, 100) == Windows()
    assert search.best_windows(precisions, 1000) == Windows(0.8, 2)


def test_tuning_gives_no_credit_for_remembering_the_examples(monkeypatch):
    monkeypatch.setattr(search, "NEIGHBOURHOODS", (1.3,))
    monkeypatch.setattr(search, "CROWNS", (3.0,))
    noise = torch.randn(1, 200, 301, generator=torch.Generator().manual_seed(0))
    marked = Marked(noise, np.random.default_rng(0).uniform(0, (199, 300), (16, 2)), np.empty((0, 2)))
    (precision,) = search.search_windows(TextonPicker(20, noise.device), Lesson([marked]), 0, 0.45).values()
    assert precision < 0.25


@pytest.mark.parametrize(
    ("method", "truth", "message"),
    [
        ("net", "image,x,y\nin/a.mrc,50,50", "--method texton"),
        ("texton", "image,x,y\nin/a.mrc,50,5000", "outside"),
        ("texton", "image,x,y,label\nin/a.mrc,50,50,junk", "no particles"),
        ("texton", "image,x,y\nin/a.mrc,50,50", "Too few particles"),
        ("texton", "image,x,y\nother.mrc,50,50", "other.mrc"),
    ],
)
def test_tuning_refuses_what_it_cannot_use(job, tmp_path, method, truth, message):
    (tmp_path / "truth.csv").write_text(truth)
    run = job("--method", method, "--tune", tmp_path / "truth.csv")
    assert run.status == 1 and message in run.err
    assert not (tmp_path / "picks.csv").exists()


@pytest.mark.parametrize(
    ("method", "stages"),
    [("texton", {"normalised", "denoised", "textons"}), ("correlation", set()), ("blob", set())],
)
def test_the_confidence_map_holds_each_picks_score_at_its_place(job, tmp_path, method, stages):
    assert job("--method", method, "--margin", 0, "--maps", tmp_path / "maps").status == 0
    names = {f"a_{name}.mrc" for name in {"confidence", "mask", *stages}}
    assert {path.name for path in (tmp_path / "maps").glob("a_*")} == names | {"a_panel.png"}
    confidence, picks = read_image(tmp_path / "maps/a_confidence.mrc"), pd.read_csv(tmp_path / "picks.csv")
    assert {read_image(tmp_path / "maps" / name).pixels.shape for name in names} == {confidence.pixels.shape}
    places = to_shrunk(picks[["y", "x"]].to_numpy(), confidence.pixel_size / 5)
    found = map_coordinates(confidence.pixels[0], places.T, order=1, mode="nearest")
    assert len(picks) > 10 and np.abs(found - picks["score"]).mean() < 0.1
    assert 0 <= confidence.pixels.min() < confidence.pixels.max() <= 1


def test_maps_are_not_written_among_the_images(job, tmp_path):
    run = job("--maps", tmp_path / "in")
    assert run.status == 1 and "holds the images themselves" in run.err
