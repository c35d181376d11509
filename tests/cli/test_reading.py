"""The reading flags and other programs' files reach the commands, as in docs/recipes.md."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from picksort.io.images import write_mrc
from picksort.io.picks import read_picks
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(201, 290), shape="barrel", diameter=20, snr=2, defocus=None, contaminants=0)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()


def test_napari_clicks_on_any_plane_pick_a_projection_once(cli):
    made = simulate_micrograph(SCENE)
    tifffile.imwrite("images/a.tif", np.stack([made.pixels] * 3), imagej=True, metadata={"axes": "ZYX"})
    x, y = made.centres_xy[:9].T
    pd.DataFrame({"axis-0": np.arange(9) % 3, "axis-1": y, "axis-2": x}).to_csv("a.csv", index_label="index")
    command = ["pick", "images", "--examples", "a.csv", "--diameter", "20", "--method", "correlation"]
    command += ["--out", "points", "--format", "napari"]
    assert "choose --z:" in cli(*command).err and not Path("points").exists()
    done = cli(*command, "--z", "mean")
    assert (
        done.status == 0 and "Read a.tif as ZYX (3 planes, 290 x 201 px), taking the mean over z." in done.err
    )
    picks = read_picks("points", [str(Path("images/a.tif").resolve())])[["x", "y"]].to_numpy()
    distances = np.linalg.norm(picks[:, None] - made.centres_xy, axis=2).min(axis=0)
    assert len(picks) == pytest.approx(len(distances), rel=0.2) and np.median(distances) < 2


def test_a_screen_is_sorted_on_cellprofilers_features_with_labels_from_a_workbook(cli):
    rng, objects = np.random.default_rng(0), []
    for number, well in enumerate(["B02", "C03"], start=1):
        for channel in "12":
            tifffile.imwrite(f"images/p_{well}_s1_w{channel}.tif", rng.integers(0, 255, (60, 200), "u1"))
        places = {"Location_Center_X": 15.0 * np.arange(1, 13), "Location_Center_Y": 30.0}
        area = np.where(np.arange(12) < 4 * number, 900, 100) + rng.normal(0, 9, 12)
        keys = {
            "ImageNumber": number,
            "ObjectNumber": np.arange(1, 13),
            "FileName_GFP": f"p_{well}_s1_w2.tif",
        }
        objects.append(pd.DataFrame(keys | places | {"AreaShape_Area": area}))
    table = pd.concat(objects)
    table.to_csv("Nuclei.csv", index=False)
    labels = table.iloc[::2].set_axis([*"ab", "Image", "X", "Y", "area"], axis=1)[["Image", "X", "Y", "area"]]
    labels.assign(Label=np.where(labels.pop("area") > 500, "big", "small")).to_excel(
        "labels.xlsx", index=False
    )
    command = (
        "sort images --picks Nuclei.csv --box 12 --features Nuclei.csv --labels labels.xlsx --out classes.csv"
    )
    done = cli(*command.split(), "--pattern", "*_{well}_*", "--by", "well", "--counts", "counts.csv")
    assert done.status == 0 and "Joined the files w1, w2 as the channels of 2 images" in done.err
    counts = pd.read_csv("counts.csv").query("by == 'well' and label == 'big'")
    assert counts["count"].tolist() == [4, 8]


def test_a_blank_plane_is_named_and_only_a_blank_file_is_a_fault(cli):
    pixels = simulate_micrograph(SCENE).pixels
    write_mrc(np.stack([pixels, 0 * pixels]), Path("images/s.mrcs"))
    command = ["pick", "images", "--method", "blob", "--diameter", "20", "--out", "p.csv"]
    done = cli(*command)
    assert done.status == 0 and "s.mrcs (series 1): it is blank" in done.err
    write_mrc(0 * pixels, Path("images/empty.mrc"))
    assert cli(*command).status == 3


def test_a_table_leaves_out_files_and_planes(cli):
    pixels = simulate_micrograph(SCENE).pixels
    write_mrc(pixels, Path("images/a.mrc"), 5)
    write_mrc(pixels, Path("images/b.mrc"), 5)
    tifffile.imwrite("images/c.tif", np.stack([pixels] * 2), imagej=True, metadata={"axes": "TYX"})
    Path("out.csv").write_text("image,t\nelsewhere/a.mrc,\nc.tif,0\ngone.mrc,\n")
    command = [
        "pick",
        "images",
        "--diameter",
        "20",
        "--method",
        "blob",
        "--leave-out",
        "out.csv",
        "--out",
        "p.csv",
    ]
    done = cli(*command)
    assert done.status == 0
    assert (
        "Left out a.mrc, c.tif (t 0), as asked." in done.err and "no image gone.mrc to leave out" in done.err
    )
    picked = pd.read_csv("p.csv")[["image", "t"]].fillna(-1).drop_duplicates()
    assert picked.to_numpy().tolist() == [["images/b.mrc", -1], ["images/c.tif", 1]]
    Path("out.csv").write_text("image\na.mrc\nb.mrc\nc.tif\n")
    assert "leaves out every image" in cli(*command).err
