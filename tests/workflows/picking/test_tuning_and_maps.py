import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import map_coordinates

from picksort.formats.images import read_image, write_mrc
from picksort.imaging.resample import to_shrunk
from picksort.picking.texton import search
from picksort.picking.texton.windows import Windows
from picksort.simulate.micrographs import Scene, simulate_micrograph
from picksort.workflows.picking.models import load_picker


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


def test_tuning_keeps_the_best_windows_in_the_model(job, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "NEIGHBOURHOODS", (0.6, 1.0))
    monkeypatch.setattr(search, "CROWNS", (1.5, 3.0))
    model = tmp_path / "model.safetensors"
    figures = job(
        "--method", "texton", "--tune", tmp_path / "truth.csv", "--save-model", model, "--json"
    ).json
    trials = pd.DataFrame(figures["tuning"]).set_index(["neighbourhood", "crown"])["average_precision"]
    chosen = figures["neighbourhood"], figures["crown"]
    assert len(trials) == 4 and trials[chosen] == trials.max() > max(trials.min(), 0.6)
    picker = load_picker(model).picker
    assert picker.windows == Windows(*chosen) and (picker.zones == picker.windows.zones(20)).all()
    assert (tmp_path / "picks_tuning.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("method", "truth", "message"),
    [
        ("net", "image,x,y\nin/a.mrc,50,50", "--method texton"),
        ("texton", "image,x,y\nin/a.mrc,50,5000", "outside"),
        ("texton", "image,x,y,label\nin/a.mrc,50,50,junk", "no particles"),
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
    names = {f"a_{name}.mrc" for name in {"confidence", *stages}}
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
