"""An export holds all that the page shows, stands alone, and its script gives the same again."""

import io
import json
import os
import re
import shutil
from collections import Counter
from html import unescape
from pathlib import Path
from zipfile import ZipFile

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
import tifffile

from picksort.io.images import write_mrc
from picksort.io.picks import read_picks
from picksort.simulate.micrographs import Scene, simulate_micrograph
from picksort.workbench.export.export import export
from picksort.workbench.store.facts import setting
from tests.workbench.harness import picks_csv, repeat, shell
from tests.workbench.test_out_of_date import PROJECT

SMALL = Scene(size=(170, 231), diameter=20, snr=1.5)


@pytest.fixture
def released(connect, folder):
    """A project with marks, paint, fits, classes and a map, in which m1.mrc is left out."""
    return connect(shutil.copytree(PROJECT, folder))


def table(path, *columns):
    """Some columns of a table, with its images by their file names."""
    found = pd.read_csv(path)
    return found.assign(image=found["image"].map(lambda name: Path(name).name))[["image", *columns]]


def assert_same(exported, again, name, *columns):
    first = table(exported / name, *columns)
    assert len(first)
    pd.testing.assert_frame_equal(first, table(again / name, *columns), atol=0.011)


def download(client, *parts):
    answer = client.http.get("/".join(["exports", *parts]))
    return re.search('filename="(.*)"', answer.headers["content-disposition"])[1], answer.content


def unpacked(client, target, *parts):
    name, content = download(client, *parts)
    ZipFile(io.BytesIO(content)).extractall(target)
    return target / name.removesuffix(".zip")


def shown_commands(exported):
    return unescape(re.search("(?s)<pre>(.*)</pre>", (exported / "report.html").read_text("utf-8"))[1])


def train_blob(client, image, places):
    client.post("pick/diameter", diameter=SMALL.diameter)
    for x, y in places.tolist():
        client.post(f"pick/images/{image}/mark", x=x, y=y, label="example")
    client.run("pick/train", "pick", method="blob")


def test_every_mark_and_every_image_is_accounted_for(connect, folder, truth):
    (folder / "bad.mrc").write_bytes(b"nonsense")
    shutil.copyfile(folder / "m0.mrc", folder / "m0_PS.mrc")
    client = connect(folder)
    ids, whole = client.ids, truth["m2.mrc"]
    client.post("pick/diameter", diameter=32)
    client.upload(
        "examples",
        picks_csv({"m0.mrc": truth["m0.mrc"][:12], "m1.mrc": truth["m1.mrc"][:3], "m2.mrc": whole}),
    )
    client.post(f"pick/images/{ids['m2.mrc']}/complete", on=True)
    client.post(f"pick/images/{ids['m0.mrc']}/mark", x=3, y=4, label="junk")
    client.run("pick/train", "pick", method="blob")
    x, y, _ = max(
        zip(*client.get(f"pick/images/{ids['m0.mrc']}")["picks"], strict=True), key=lambda pick: pick[2]
    )
    client.post(f"pick/images/{ids['m0.mrc']}/delete", x=x, y=y, radius=2)
    client.post(f"pick/images/{ids['m1.mrc']}/paint", points=[[9, 9], [50, 9]], radius=5)
    client.post("clean/ctf/exclude", images=[ids["m1.mrc"]], excluded=True)
    exported, counts = client.export(), client.get("pick")["counts"]

    examples = table(exported / "examples.csv", "label").fillna("example")
    assert Counter(map(tuple, examples.to_numpy())) == {
        ("m0.mrc", "example"): 12,
        ("m0.mrc", "junk"): 1,
        ("m2.mrc", "example"): len(whole),
    }
    first, second, third = json.loads((exported / "corrections.json").read_text("utf-8"))
    assert Counter(mark[2] for mark in first["marks"]) == {"example": 12, "junk": 1, "removed": 1}
    assert (len(second["marks"]), second["paint"][0]["points"]) == (3, [[9, 9], [50, 9]])
    assert (third["complete"], len(third["marks"])) == (True, len(whole))

    images = pd.read_csv(exported / "images.csv", index_col="name")
    assert images["use"].to_dict() == {"bad.mrc": 0, "m0.mrc": 1, "m1.mrc": 0, "m2.mrc": 1, "m0_PS.mrc": 0}
    assert images["picks"].dropna().to_dict() == {"m0.mrc": counts[str(ids["m0.mrc"])], "m2.mrc": len(whole)}
    assert images.loc["m0.mrc", ["examples", "junk", "deleted"]].tolist() == [12, 1, 1]
    report = unescape((exported / "report.html").read_text("utf-8"))
    assert all(reason in report for reason in images.loc[images["use"] == 0, "reason"])
    assert images.loc["m1.mrc", "reason"] == "left out by the user"
    assert str(folder.parent) not in report


def test_a_file_that_is_clicked_has_all_that_it_needs(released, tmp_path):
    exported = released.export()
    name, content = download(released, exported.name, "picks.star")
    (tmp_path / name).write_bytes(content)
    alone, picks = starfile.read(tmp_path / "picks.star"), pd.read_csv(exported / "picks.csv")
    np.testing.assert_allclose(alone[["rlnCoordinateX", "rlnCoordinateY"]], picks[["x", "y"]])
    apart = read_picks(unpacked(released, tmp_path, exported.name, "picks_relion"), must_match=False)
    np.testing.assert_allclose(apart[["x", "y"]], picks[["x", "y"]])
    tables = [file for file in exported.rglob("*") if file.suffix in (".csv", ".star")]
    naming = {file.name for file in tables if "m1.mrc" in file.read_text("utf-8")}
    assert naming == {"ctf.csv", "images.csv", "left_out.csv"}
    assert table(exported / "ctf.csv", "status").query("status == 'ok'")["image"].tolist() == [
        "m0.mrc",
        "m2.mrc",
    ]


def test_relion_reads_the_particles_and_their_poses_as_downloaded(released, relion, tmp_path):
    exported, count = released.export(), released.get("clean/classes")["kept"]
    particles = unpacked(released, tmp_path, exported.name, "particles.star")
    relion("relion_stack_create --i particles.star --o all", particles)
    names = starfile.read(particles / "particles.star")["particles"]["rlnImageName"].str.split("@")
    ours = [mrcfile.read(particles / stack)[int(number) - 1] for number, stack in names]
    assert len(ours) == count
    np.testing.assert_array_equal(mrcfile.read(particles / "all.mrcs"), ours)

    refined = unpacked(released, tmp_path, exported.name, "refined.star")
    relion("relion_reconstruct --i refined.star --o map.mrc --ctf --sym D7", refined)
    theirs, ours = mrcfile.read(refined / "map.mrc"), mrcfile.read(exported / "filtered.mrc")
    assert np.corrcoef(theirs.ravel(), ours.ravel())[0, 1] > 0.8


def test_the_script_repeats_every_decision_from_wherever_it_is_unpacked(released, folder, tmp_path):
    client = released
    client.post("clean/optics", pixel_size=4.8, amplitude_contrast=0.07)
    client.post("pick/images/1/mark", x=101.5, y=17, label="example")
    for path, count in (("clean/classify", 4), ("clean/again", 3)):
        client.run(path, "clean", count=count)
        run = client.get("clean/classes")["run"]
        client.post(f"clean/rounds/{run}/verdict", classes=[1, 3], keep=True)
        client.post(f"clean/rounds/{run}/verdict", classes=[2], keep=False)
    base = client.measure("picks", box=36)
    client.post(f"{base}/label", objects=[0, 1, 2, 30], name="$(one)")
    client.post(f"{base}/label", objects=[5, 6, 7, 40], name="two")
    client.post(f"{base}/audit", count=4)
    for own in client.get(f"{base}/queue", audit=True):
        client.post(f"{base}/answer", object=own, name="two")
    exported = unpacked(client, tmp_path / "down loads", client.export().name)
    (folder / "m9.mrc").write_bytes(b"nonsense")

    assert "m9.mrc" in shell(tmp_path, exported / "repeat.sh")
    again = exported / "repeat"
    assert_same(exported, again, "picks.csv", "x", "y", "score", "diameter", "contrast")
    assert_same(exported, again, "classes.csv", "x", "y", "label")
    assert table(again / "ctf.csv", "status").query("status == 'ok'")["image"].tolist() == [
        "m0.mrc",
        "m2.mrc",
    ]
    counts = [pd.read_csv(own / "counts.csv").query("by == 'all'") for own in (exported, again)]
    pd.testing.assert_frame_equal(*counts, check_dtype=False)
    columns = ["rlnCoordinateX", "rlnCoordinateY", "rlnClassNumber", "rlnDefocusU"]
    kept = (
        starfile.read(star)["particles"][columns]
        for star in (exported / "particles.star", again / "kept.star")
    )
    pd.testing.assert_frame_equal(*kept)
    assert "--symmetry D7" in shown_commands(exported) and (again / "refined" / "half1.mrc").is_file()


def test_verdicts_are_not_given_to_other_classes(released, tmp_path):
    exported, calls = released.export(), tmp_path / "calls"
    (exported / "repeat" / "classes1").mkdir(parents=True)
    recording = f'picksort() {{ echo "$@" >> {calls}; }}\n{shown_commands(exported)}'
    assert "chosen automatically" in shell(exported, "-c", recording)
    shutil.copyfile(exported / "round1.csv", exported / "repeat" / "classes1" / "classes.csv")
    assert not shell(exported, "-c", recording)
    assert re.findall("keep repeat/classes1 (.*) --out", calls.read_text()) == [
        "--auto",
        "--classes 1,2,4 --junk 3",
    ]


def test_odd_names_break_nothing_and_run_nothing(connect, tmp_path):
    odd = "a \"b\" 'c' $(touch ran) `touch ran`\n" + os.fsdecode(b"caf\xe9")
    (folder := tmp_path / odd).mkdir()
    made = [simulate_micrograph(SMALL, seed) for seed in range(3)]
    for name, own in zip((f"{odd}.mrc", f"-{odd} 2.mrc", "plain.mrc"), made, strict=True):
        write_mrc(own.pixels, folder / "new.mrc", SMALL.pixel_size)
        (folder / "new.mrc").rename(folder / name)
    client = connect(folder)
    image, other = (next(own for name, own in client.ids.items() if name[0] == start) for start in "a-")
    train_blob(client, image, made[0].centres_xy[:8])
    client.post("clean/ctf/exclude", images=[other], excluded=True)
    result = client.run("exports", "export").result
    assert any(note.startswith("There is no picks.star.") for note in result["notes"])

    exported = unpacked(client, tmp_path, result["name"])
    shell(exported, "-c", shown_commands(exported))
    assert_same(exported, exported / "repeat", "picks.csv", "x", "y", "score")
    assert table(exported / "picks.csv")["image"].nunique() == 2
    assert not list(tmp_path.rglob("ran"))


def test_the_script_reads_the_files_as_the_page_does(connect, folder, tmp_path, cli):
    folder.mkdir()
    made = [simulate_micrograph(SMALL, seed) for seed in range(3)]
    for name, own in zip(("a_z01.tif", "a_z02.tif"), made, strict=False):
        tifffile.imwrite(folder / name, own.pixels)
    write_mrc(made[2].pixels, folder / "b $x.mrc", SMALL.pixel_size)
    client = connect(folder)
    client.session.bench.store.facts.act("As in a released project", {setting("planes_apart"): True})
    client.look()
    train_blob(client, client.ids["b $x.mrc"], made[2].centres_xy[:8])
    shutil.copyfile(folder / "b $x.mrc", folder / "b $x_DW.mrc")  # A folder gives only this sum.
    client.look()
    assert client.session.bench.library.images().inputs[1:]
    exported = client.export()
    assert table(exported / "picks.csv")["image"].nunique() == 4
    assert_same(exported, repeat(exported, folder, cli), "picks.csv", "x", "y", "score")


def test_a_moved_project_finds_its_images_and_another_folder_can_be_given(released, folder, tmp_path):
    name = released.export().name
    released.close()
    exported = folder.rename(tmp_path / "moved") / "picksort-project" / "exports" / name
    (tmp_path / "bin").mkdir()
    (stub := tmp_path / "bin" / "picksort").write_text('#!/bin/sh\n[ "$1" != ctf ] || realpath "$2" >&2\n')
    stub.chmod(0o755)
    script = f'PATH="$PWD/bin:$PATH" {exported / "repeat.sh"}'
    assert shell(tmp_path, "-c", script).splitlines()[0] == str(tmp_path / "moved")
    assert shell(tmp_path, "-c", f"{script} bin").splitlines()[0] == str(tmp_path / "bin")


def test_corrections_are_not_applied_to_other_images_of_the_same_names(released, folder, tmp_path, cli):
    exported = released.export()
    (other := tmp_path / "another grid").mkdir()
    shutil.copyfile(folder / "m1.mrc", other / "m0.mrc")
    (tmp_path / "picks.csv").write_text(picks_csv({"m0.mrc": [[20.5, 30]]}))
    command = [
        "correct",
        other,
        "--picks",
        tmp_path / "picks.csv",
        "--out",
        tmp_path / "out.csv",
        "--corrections",
    ]
    done = cli(*command, exported / "corrections.json")
    assert done.status == 0 and "Did not use the corrections of my images/m0.mrc" in done.err
    assert table(tmp_path / "out.csv", "x", "y").to_numpy().tolist() == [["m0.mrc", 20.5, 30]]
    assert "is not the corrections.json of an export" in cli(*command, exported / "picks.csv").err


def test_a_running_search_does_not_hold_up_an_export(released):
    def search(stage, done, total):
        stages.append(stage)
        released.session.bench.store.facts.amend("search", {"run": "a", "fitness": [0.5] * len(stages)})

    stages = []
    assert "picks.csv" in dict(export(released.session.bench, search)["files"])


def test_a_change_during_an_export_is_in_all_of_its_files(released):
    def edit_once_the_picks_are_written(stage, done, total):
        if (stage, done) == ("Writing", total - 1):
            released.post("pick/threshold", threshold=0.8)

    exported = Path(export(released.session.bench, edit_once_the_picks_are_written)["folder"])
    assert len(pd.read_csv(exported / "picks.csv")) == sum(released.get("pick")["counts"].values())
    assert list(exported.parent.iterdir()) == [exported]
