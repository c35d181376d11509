"""``pick`` and ``evaluate`` as commands. The blob method keeps them quick."""

import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

from picksort.io.images import write_mrc
from picksort.io.picks import read_picks
from tests.scenes import simulated

IMAGES, TRUTH = simulated()
BLOB = ("--examples", "clicks.csv", "--method", "blob")


@pytest.fixture(autouse=True)
def _data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name, pixels in IMAGES.items():
        write_mrc(pixels, tmp_path / "in" / f"{name}.mrc", 5.0)
    truth = TRUTH.assign(image="in/" + TRUTH["image"] + ".mrc")
    truth.to_csv("truth.csv", index=False)
    truth.head(15).to_csv("clicks.csv", index=False)


def test_pick_then_evaluate(cli, tmp_path):
    done = cli("pick", "in", *BLOB, "--diameter", "150A", "--out", "out/picks.star", "--json")
    assert (done.status, done.json["diameter"], done.json["images"]) == (0, 30, 3)
    assert len(list(tmp_path.glob("out/picks/in/*.star"))) == 3
    scored = cli(
        "evaluate", "out/picks.star", "truth.csv", "--diameter", 30, "--plot", "out/pr.png", "--json"
    )
    assert scored.json["f1"] > 0.8
    assert scored.json["picks"] == done.json["picks"]
    assert sorted(path.name for path in tmp_path.glob("out/*.png")) == ["picks_preview.png", "pr.png"]


def test_the_summary_says_what_was_chosen(cli):
    summary = cli("pick", "in", *BLOB, "--out", "p.csv").out
    assert all(word in summary for word in ("estimated from the examples", "dark", "threshold", "margin"))


def test_a_rerun_beside_the_images_gives_the_same_file(cli, tmp_path):
    written = []
    for _ in range(2):
        assert cli("pick", "in", *BLOB, "--out", "in/p.csv").status == 0
        written.append((tmp_path / "in/p.csv").read_bytes())
    assert written[0] == written[1]


def test_an_edited_output_is_kept(cli, tmp_path):
    (tmp_path / "p.csv").write_text("mine")
    done = cli("pick", "in", *BLOB, "--out", "p.csv")
    assert (done.status, (tmp_path / "p.csv").read_text()) == (1, "mine")
    assert cli("pick", "in", *BLOB, "--out", "p.csv", "--overwrite").status == 0


@pytest.mark.parametrize("teacher", [BLOB, ("--method", "blob")])
def test_bad_images_are_named_and_spoil_nothing(cli, tmp_path, teacher):
    cli("pick", "in", *teacher, "--diameter", 30, "--out", "alone.csv")
    with_nan = IMAGES["m0"].copy()
    with_nan[5, 5] = np.nan
    tifffile.imwrite("in/a_nan.tif", with_nan)
    tifffile.imwrite("in/b_constant.tif", np.ones((200, 300), "f4"))
    (tmp_path / "in/c_short.mrc").write_bytes((tmp_path / "in/m0.mrc").read_bytes()[:9000])
    (tmp_path / "in/d_random.png").write_bytes(np.random.default_rng(0).bytes(5000))
    done = cli("pick", "in", *teacher, "--diameter", 30, "--out", "mixed.csv")
    assert done.status == 3
    assert all(done.err.count(name) == 1 for name in ("a_nan", "b_constant", "c_short", "d_random"))
    assert (tmp_path / "mixed.csv").read_text() == (tmp_path / "alone.csv").read_text()


def test_a_model_follows_the_pixel_size_in_the_header(cli, tmp_path):
    cli("pick", "in", *BLOB, "--diameter", 30, "--out", "p.csv", "--save-model", "m.safetensors")
    write_mrc(np.kron(IMAGES["m1"], np.ones((2, 2))), tmp_path / "fine.mrc", 2.5)
    assert (
        cli("pick", "fine.mrc", "--model", "m.safetensors", "--out", "q.csv", "--json").json["diameter"] == 60
    )
    coarse = read_picks("p.csv")
    assert len(read_picks("q.csv")) == pytest.approx(coarse["image"].str.endswith("m1.mrc").sum(), abs=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda clicks: clicks.head(2), "Too few examples"),
        (lambda clicks: clicks.assign(label="junk"), "Too few examples"),
        (lambda clicks: clicks.assign(x=clicks["x"] * 4), "outside m0.mrc"),
        (lambda clicks: clicks.assign(image="other.mrc"), "other.mrc"),
        (lambda clicks: clicks.assign(y=300 - clicks["y"]), "mirrored"),
        (lambda clicks: clicks.drop(columns="y"), "columns"),
    ],
)
def test_bad_examples_get_one_clear_line(cli, tmp_path, change, message):
    change(pd.read_csv("clicks.csv")).to_csv("clicks.csv", index=False)
    done = cli("pick", "in", *BLOB, "--diameter", 30, "--out", "p.csv")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert not (tmp_path / "p.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--diameter", 2), "too small"),
        (("--diameter", 5000), "smaller than the diameter"),
        (("--diameter", 30, "--threshold", 7), "threshold"),
        (("--diameter", 30, "--method", "magic"), "net"),
        (("--diameter", 30, "--device", "tpu"), "cpu"),
        (("--model", "clicks.csv"), "not a picksort model"),
        (("--model", "m", "--examples", "clicks.csv"), "not both"),
    ],
)
def test_bad_options(cli, arguments, message):
    done = cli("pick", "in", *arguments, "--out", "p.csv")
    assert done.status == 1
    assert message in done.err


def test_evaluate_refuses_tables_of_different_images(cli):
    pd.read_csv("truth.csv").assign(image="elsewhere.mrc").to_csv("other.csv", index=False)
    done = cli("evaluate", "other.csv", "truth.csv", "--diameter", 30)
    assert (done.status, "no image in common" in done.err) == (1, True)


def test_ctrl_c_while_writing_leaves_nothing(tmp_path):
    before = sorted(tmp_path.rglob("*"))
    program = (
        "import signal, picksort.picking.result as pick, picksort.cli as cli;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "pick.picks_figure = lambda *_: signal.raise_signal(signal.SIGINT); cli.main()"
    )
    arguments = ["pick", "in", *BLOB, "--out", "out/p.star", "--save-model", "m"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 128 + signal.SIGINT
    assert "Traceback" not in done.stderr
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], "numpy"), (["evaluate", "truth.csv", "truth.csv", "--diameter", "30"], "torch")],
)
def test_light_commands_load_little(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "picksort", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert f" {unwanted}\n" not in imports
