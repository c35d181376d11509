"""What picking and scoring tell the user, and that kept results follow the files' content."""

import os

import numpy as np
import pandas as pd
import pytest

import picksort
from picksort.core.errors import CancelledError
from picksort.io.images import write_mrc
from picksort.simulate.micrographs import simulate_micrograph
from tests.scenes import SCENE, simulated

IMAGES, TRUTH = simulated()
BLOB = {"diameter": 30, "method": "blob"}


@pytest.fixture(autouse=True)
def _data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name, pixels in IMAGES.items():
        write_mrc(pixels, tmp_path / "in" / f"{name}.mrc", 5.0)
    TRUTH.assign(image="in/" + TRUTH["image"] + ".mrc").to_csv("truth.csv", index=False)


def swap_unseen(path, pixels):
    """Give a file other pixels, with its size and its time kept."""
    before = path.stat()
    write_mrc(pixels, path, 5.0)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.mark.parametrize(("job", "settings"), [("pick", BLOB), ("denoise", {"diameter": 30})])
def test_the_notes_count_examples_and_are_the_same_in_every_interface(cli, tmp_path, job, settings):
    pd.read_csv("truth.csv").groupby("image").head(6).to_csv("clicks.csv", index=False)
    (tmp_path / "in/m2.mrc").write_bytes(b"cut")
    images = ["in/m1.mrc", "in/m2.mrc"]
    with pytest.warns(UserWarning, match="m2.mrc"):
        notes = getattr(picksort, job)(images, "clicks.csv", **settings).notes
    assert notes[:2] == [
        "6 of the 18 examples are on 1 image that could not be used: m2.mrc.",
        "6 of the 18 examples are on 1 image that were only learnt from: m0.mrc.",
    ]
    assert notes[2].startswith("Skipped m2.mrc")
    flags = [f"--{name}={value}" for name, value in settings.items()]
    done = cli(job, *images, "--examples", "clicks.csv", *flags, "--out", "out.csv", "--json")
    assert (done.status, done.json["notes"], done.err.splitlines()) == (3, notes, notes)


def test_what_was_assumed_is_noted():
    picks = picksort.pick(IMAGES, **BLOB)
    assert picks.notes == ["With no examples, the picker learnt from the clearest dark objects of that size."]
    assert "diameter of 30 px was kept" in picksort.pick("in", model=picks.model).notes[0]
    assert "is an estimate" in picksort.pick(IMAGES, TRUTH.head(15), method="blob").notes[0]


def test_evaluate_counts_the_rows_on_images_that_the_other_table_lacks(cli):
    table = pd.DataFrame({"image": list("aabbbc"), "x": range(0, 600, 100), "y": 5})
    table.head(5).to_csv("p.csv", index=False)
    table.tail(4).to_csv("t.csv", index=False)
    notes = [
        "2 of the 5 picks are on 1 image that the truth does not name, and count as false: a.",
        "1 of the 4 true particles are on 1 image with no picks, and count as missed: c.",
    ]
    assert picksort.evaluate("p.csv", "t.csv", 30).notes == notes
    assert cli("evaluate", "p.csv", "t.csv", "--diameter", 30, "--json").json["notes"] == notes


def test_evaluate_follows_each_images_pixel_size(tmp_path):
    write_mrc(IMAGES["m1"], tmp_path / "in/m1.mrc", 2.5)
    truth = pd.DataFrame({"image": ["in/m0.mrc", "in/m1.mrc"], "x": 100, "y": 70})
    picks = truth.assign(x=120, score=[0.9, 0.8])  # 100 Å off in the first image, and 50 Å in the second.
    assert picksort.evaluate(picks, truth, "150A").curve.hits.tolist() == [False, True]


def test_show_names_the_images_that_it_was_not_given():
    (note,) = picksort.show("in/m0.mrc", "truth.csv").notes
    assert note.startswith("2 of the 3 names") and "m1.mrc, m2.mrc" in note


@pytest.mark.usefixtures("slow_images")
def test_a_resumed_run_follows_the_content_of_images_and_ctfs(tmp_path):
    def stop(stage, done, total):
        if (stage, done) == ("Picking", total):
            raise CancelledError

    fits = [vars(simulate_micrograph(SCENE, seed).ctf) for seed in range(3)]
    ctfs = pd.DataFrame(fits).assign(image=[f"in/{name}.mrc" for name in IMAGES])
    model = picksort.pick("in", ctf=ctfs, **BLOB).model
    with pytest.raises(CancelledError):
        picksort.pick("in", model=model, ctf=ctfs, progress=stop)
    swap_unseen(tmp_path / "in/m0.mrc", IMAGES["m1"])
    ctfs.loc[1, ["defocus_u", "defocus_v"]] *= 1.5
    resumed, fresh = (picksort.pick("in", model=model, ctf=ctfs) for _ in range(2))
    assert (resumed.attrs["resumed"], fresh.attrs["resumed"]) == (1, 0)
    pd.testing.assert_frame_equal(resumed, fresh)


def test_a_watch_and_its_restart_follow_content(tmp_path, monkeypatch):
    monkeypatch.setattr("picksort.execution.watch.SETTLE_SECONDS", 0.02)
    model, picked = picksort.pick("in", **BLOB).model, []

    def swap_one_then_stop(stage, done, total):
        if stage == "Picking" and done:
            picked.append(done)
            if len(picked) == 3:
                swap_unseen(tmp_path / "in/m0.mrc", IMAGES["m2"])
        elif stage == "Waiting for images" and len(picked) > 3:
            raise CancelledError

    watched = picksort.pick("in", model=model, watch=True, idle=5, out="p.csv", progress=swap_one_then_stop)
    swap_unseen(tmp_path / "in/m1.mrc", IMAGES["m2"])
    restarted = picksort.pick("in", model=model, watch=True, idle=0)
    first, _, third = (rows[["x", "y"]].to_numpy() for _, rows in watched.groupby("image"))
    np.testing.assert_array_equal(first, third)
    np.testing.assert_array_equal(restarted[["x", "y"]], np.tile(third, (3, 1)))
    assert restarted.attrs["resumed"] == 2


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + bytes([data[-1] ^ 1])])
def test_a_damaged_model_is_named_and_left_untouched(cli, tmp_path, damage):
    file = tmp_path / "m.safetensors"
    picksort.pick("in", save_model=file, **BLOB)
    file.write_bytes(damaged := damage(file.read_bytes()))
    done = cli("pick", "in", "--model", file.name, "--out", "p.csv")
    assert (done.status, len(done.err.splitlines()), file.read_bytes()) == (1, 1, damaged)
    assert "m.safetensors" in done.err and "damaged" in done.err


def test_a_diameter_whose_enlarged_image_would_not_fit_is_refused(cli, monkeypatch):
    picksort.pick("in", save_model="m", **BLOB)
    monkeypatch.setattr("picksort.core.memory.free_memory", lambda: 4_000_000)
    for teacher in (["--model", "m"], ["--method", "net"]):
        done = cli("pick", "in", *teacher, "--diameter", 5, "--out", "p.csv")
        assert (done.status, len(done.err.splitlines())) == (1, 1)
        assert "of memory" in done.err and "--diameter" in done.err


def test_a_watch_counts_each_exposure_once_when_a_better_sum_arrives(tmp_path, monkeypatch):
    monkeypatch.setattr("picksort.execution.watch.SETTLE_SECONDS", 0.02)
    model, weighted = picksort.pick("in", **BLOB).model, tmp_path / "in/m0_DW.mrc"

    def add_a_sum_and_archive_an_image(stage, done, total):
        if (stage, done) == ("Picking", total) and not weighted.exists():
            write_mrc(IMAGES["m0"], weighted, 5.0)
            (tmp_path / "in/m2.mrc").unlink()

    picksort.pick("in", model=model, watch=True, idle=1, out="p.csv", progress=add_a_sum_and_archive_an_image)
    assert set(pd.read_csv("p.csv")["image"]) == {"in/m0_DW.mrc", "in/m1.mrc", "in/m2.mrc"}
