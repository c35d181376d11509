import io
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile

import picksort
from picksort.core.errors import NoUsableImageError
from picksort.particles.particles import open_particles
from tests.workbench.harness import found_share, picks_csv, repeat


@pytest.fixture
def client(connect, folder, truth):
    client = connect(folder)
    client.post("pick/diameter", diameter=32)
    client.upload("picks", picks_csv(truth))
    return client


def classify(client):
    client.run("clean/classify", "clean", count=4, size=32)
    found = client.get("clean/classes")
    client.post(f"clean/rounds/{found['run']}/verdict", classes=[1, 2, 3], keep=True)
    client.post(f"clean/rounds/{found['run']}/verdict", classes=[4], keep=False)
    return f"clean/rounds/{found['run']}", [own["particles"] for own in found["classes"]]


def places(star):
    """Where each particle of a STAR file was cut out."""
    rows = starfile.read(star)["particles"][["rlnMicrographName", "rlnCoordinateX", "rlnCoordinateY"]]
    return {(Path(name).name, round(x), round(y)) for name, x, y in rows.itertuples(index=False)}


def reason_for(bad):
    with pytest.raises(NoUsableImageError) as raised:
        picksort.ctf(bad, voltage_kv=300, cs_mm=2.7)
    return raised.value.skipped[0].reason


def test_the_optics_are_never_guessed_and_a_bad_file_spoils_no_other_fit(client, folder):
    client.post("clean/ctf/fit")
    assert "voltage" in client.wait("clean", "failed").error
    (folder / "bad.mrc").write_bytes(b"nonsense")
    client.look()
    client.post("clean/optics", voltage_kv=300)
    client.post("clean/optics", cs_mm=2.7)
    client.run("clean/ctf/fit", "clean")
    fits = client.get("clean/ctf")["fits"]
    assert fits.pop(str(client.ids["bad.mrc"]))["status"] == f"failed: {reason_for(folder / 'bad.mrc')}"
    assert [15000 < fit["defocus_u"] < 25000 for fit in fits.values()] == [True] * 3
    assert client.get("clean/ctf/1").startswith(b"\x89PNG")
    client.post("clean/optics", voltage_kv=200)
    assert client.get("clean/ctf")["waiting"] == 4


def test_the_kept_particles_are_exported_whole_and_the_commands_run(client, truth, folder, cli, monkeypatch):
    client.post("clean/optics", voltage_kv=300, cs_mm=2.7)
    client.run("clean/ctf/fit", "clean")
    client.post("clean/ctf/exclude", images=[2], excluded=True)
    base, sizes = classify(client)
    assert sum(sizes) == len(truth["m0.mrc"]) + len(truth["m2.mrc"])
    assert len(client.get(f"{base}/members/4")) == sizes[3]
    exported = client.export()
    monkeypatch.chdir(exported)
    particles = starfile.read("particles.star")["particles"]
    assert (len(particles), set(particles["rlnClassNumber"])) == (sum(sizes[:3]), {1, 2, 3})
    assert particles["rlnDefocusU"].nunique() == 2
    stack = particles["rlnImageName"][0].partition("@")[2]
    assert mrcfile.read(stack).shape[1:] == (32, 32)
    assert (exported / particles["rlnMicrographName"][0]).resolve() == folder / "m0.mrc"
    assert (
        f"{exported.name}/{stack}" in ZipFile(io.BytesIO(client.get(f"exports/{exported.name}"))).namelist()
    )
    again = repeat(exported, folder, cli)
    cut = places(again / "particles" / "particles.star")
    assert {place for place in cut if place[0] != "m1.mrc"} == {
        (name, *xy) for name in ("m0.mrc", "m2.mrc") for xy in np.round(truth[name]).tolist()
    }
    assert places("particles.star") <= cut
    assert list(client.ids) == list(truth)


def test_the_workbench_the_commands_and_the_functions_agree(client, truth, folder, cli, tmp_path):
    rng = np.random.default_rng(0)
    picks = {name: np.r_[own, rng.uniform(30, own.max(0), (40, 2))].round(1) for name, own in truth.items()}
    client.upload("picks", picks_csv(picks))
    client.run("clean/classify", "clean", size=32)
    shown, exported = client.get("clean/classes"), client.export()

    table = exported / "picks.csv"
    found = picksort.classes(picksort.extract(table, diameter=32, rescale=32))
    kept = picksort.keep(found)
    for command in (
        ["extract", table, "--diameter", 32, "--rescale", 32, "--out", tmp_path / "cut"],
        ["classes", tmp_path / "cut", "--out", tmp_path / "classes"],
        ["keep", tmp_path / "classes", "--auto", "--out", tmp_path / "kept.star"],
    ):
        assert cli(*command).status == 0

    assert kept.trimmed and shown["kept"] == len(kept.particles) > 100
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "classes/classes.csv"), found.table, check_dtype=False
    )
    filled = found.table[found.table["particles"] > 0]
    assert [[own["particles"], own["quality"]] for own in shown["classes"]] == filled[
        ["particles", "quality"]
    ].to_numpy().tolist()
    for star in (
        exported / "particles.star",
        tmp_path / "kept.star",
        repeat(exported, folder, cli) / "kept.star",
    ):
        np.testing.assert_array_equal(open_particles(star).images(), kept.particles.images())


def test_another_round_takes_the_kept_and_the_decision_retrains_the_picker(client, truth):
    client.upload("examples", picks_csv({"m0.mrc": truth["m0.mrc"][:5]}))
    client.run("pick/train?confirmed=true", "pick", method="correlation")
    _, sizes = classify(client)
    client.run("clean/again", "clean", count=2)
    second = client.get("clean/classes")
    assert sum(own["particles"] for own in second["classes"]) == sum(sizes[:3])
    client.post(f"clean/rounds/{second['run']}/verdict", classes=[1, 2], keep=False)
    client.post("clean/retrain")
    assert "No class is kept" in client.wait("pick", "failed").error
    client.post(f"clean/rounds/{second['run']}/verdict", classes=[1, 2], keep=True)
    client.run("clean/retrain", "pick")
    taught = Counter(client.session.bench.store.facts.of_kind("taught").values())
    assert taught == {"example": sum(sizes[:3]), "junk": sizes[3]}
    assert sum(client.get("pick")["taught"].values()) == sum(sizes) - 5, "the user's own marks go first"
    assert "picks" in client.changed("classes")
    picks = np.array(client.get("pick/images/3")["picks"]).T
    assert found_share(picks[: len(truth["m2.mrc"]), :2], truth["m2.mrc"]) > 0.8
    client.post("undo")
    assert client.get("pick")["taught"] == {}


def test_imported_ctfs_reach_the_particles(client, truth):
    table = pd.DataFrame(
        {"image": ["m0", "m2"], "defocus_u": [21000, 19000], "defocus_v": 18000, "defocus_angle": 5}
    )
    client.upload("ctf", table.to_csv(index=False))
    client.post("clean/optics", voltage_kv=300, cs_mm=2.7)
    classify(client)
    assert set(starfile.read(client.export() / "particles.star")["particles"]["rlnDefocusU"]) == {
        21000,
        19000,
    }
