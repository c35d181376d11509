"""A project that a release wrote opens whole, from a copy whose files have new time stamps."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mrcfile
import pandas as pd
import pytest
import starfile

from picksort.io.image_set import open_images
from tests.workbench.harness import Client

RELEASE = Path(__file__).parent / "0.1.0"


@pytest.fixture(scope="module")
def expected():
    return json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))["projects"]


def copy_of(name, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / name
    return shutil.copytree(RELEASE / "projects" / name, folder, copy_function=shutil.copyfile)


def open_copy(name, tmp_path_factory):
    return Client(copy_of(name, tmp_path_factory))


def settle(client):
    """Wait for any picking that opening the project has made due."""
    client.post("pick/resume")
    if "pick" in client.get("state")["jobs"]:
        client.wait("pick")


def measure_again(client):
    """Do what the page does on opening: measure by the stored plan. Gives the start of the objects' paths."""
    client.run("sort/measure", "sort", **client.get("state")["settings"]["sort"])
    return f"sort/{client.get('state')['edition']}"


@pytest.fixture(scope="module")
def micrographs(tmp_path_factory):
    with closing(open_copy("micrographs", tmp_path_factory)) as client:
        settle(client)
        yield client


@pytest.fixture(scope="module")
def exported(micrographs):
    return micrographs.export()


@pytest.fixture
def all_in_use(micrographs, expected):
    """The project with its left-out micrograph back in use, so that the picks there show and count."""
    micrographs.post("clean/ctf/exclude", images=expected["micrographs"]["excluded"], excluded=False)
    yield micrographs
    micrographs.post("undo")


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    with closing(open_copy("cells", tmp_path_factory)) as client:
        client.base = measure_again(client)
        yield client


def assert_holds(found, wanted, tolerance=1e-6, where="the answer"):
    """All of ``wanted`` is in ``found``. A later release may add keys."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert key in found, f"{where} lacks {key}"
            assert_holds(found[key], value, tolerance, f"{where}/{key}")
    elif isinstance(wanted, list):
        assert len(found) == len(wanted), where
        for index, value in enumerate(wanted):
            assert_holds(found[index], value, tolerance, f"{where}/{index}")
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, abs=tolerance), where
    else:
        assert found == wanted, where


def rows(path, columns):
    """Some columns of an exported table, with images by file name, in sorted order."""
    table = pd.read_csv(path, keep_default_na=False)
    table["image"] = [Path(name).name for name in table["image"]]
    return sorted(table[columns].to_numpy().tolist())


def test_the_images_and_settings_are_there(micrographs, expected):
    wanted = expected["micrographs"]
    assert micrographs.ids == wanted["images"]
    assert micrographs.get("images")["missing"] == []
    assert_holds(micrographs.get("state")["settings"], wanted["settings"])


def test_marks_and_paint_are_there(micrographs, expected):
    for name, wanted in expected["micrographs"]["marks"].items():
        assert_holds(micrographs.get(f"pick/images/{micrographs.ids[name]}"), wanted, where=name)


def test_the_picks_are_as_the_user_left_them(all_in_use, expected):
    wanted, exported = expected["micrographs"], all_in_use.export()
    is_behind = all_in_use.changed("picker") is not None
    assert_holds(all_in_use.get("pick") | {"behind": is_behind}, wanted["picking"])
    picks = pd.DataFrame(rows(exported / "picks.csv", ["image", "x", "y"]), columns=["image", "x", "y"])

    def count_near(image, x, y, reach):
        return ((picks["image"] == image) & ((picks["x"] - x) ** 2 + (picks["y"] - y) ** 2 < reach**2)).sum()

    assert len(picks) == len(wanted["picks"])
    assert all(count_near(*pick, reach=0.1) == 1 for pick in wanted["picks"])
    assert count_near(*wanted["added"], reach=0.1) == 1
    assert count_near(*wanted["deleted"], reach=8) == 0
    assert count_near(*wanted["painted_disc"]) == 0


def test_the_image_is_still_left_out(micrographs, expected):
    assert micrographs.get("clean/ctf")["excluded"] == expected["micrographs"]["excluded"]


def test_the_ctf_fits_are_there_and_the_classes_are_not_behind_them(micrographs, exported, expected):
    wanted = expected["micrographs"]
    assert_holds(micrographs.get("clean/ctf"), wanted["ctf"])
    assert (micrographs.changed("classes") is not None) == wanted["classes_behind"]
    assert_holds(rows(exported / "ctf.csv", ["image", "defocus_u", "defocus_v"]), wanted["defoci"], 0.1)


def test_the_classes_and_the_verdict_are_there(micrographs, exported, expected):
    wanted, found = expected["micrographs"], micrographs.get("clean/classes")
    assert_holds(found["classes"], wanted["classes"])
    base = f"clean/rounds/{found['run']}"
    for own in wanted["classes"]:
        members = micrographs.get(f"{base}/members/{own['class']}")
        assert sorted(members) == wanted["members"][str(own["class"])]
        assert micrographs.get(f"{base}/averages/{own['class']}").startswith(b"\xff\xd8")
        assert micrographs.get(f"{base}/particles/{members[0]}").startswith(b"\xff\xd8")
    particles = starfile.read(exported / "particles.star")["particles"]
    kept = {own["class"]: own["particles"] for own in wanted["classes"] if own["kept"]}
    assert particles["rlnClassNumber"].value_counts().to_dict() == kept
    assert_holds(sorted(set(particles["rlnDefocusU"])), wanted["particle_defoci"], 0.1)
    assert all((exported / name.partition("@")[2]).is_file() for name in particles["rlnImageName"])


def test_the_map_is_there(micrographs, exported, expected):
    wanted = expected["micrographs"]
    is_behind = micrographs.changed("map") is not None
    assert_holds(micrographs.get("refine") | {"behind": is_behind}, wanted["refine"])
    for name in ("map", "fsc", "views"):
        assert micrographs.get(f"refine/pictures/{name}").startswith(b"\x89PNG")
    assert len(starfile.read(exported / "refined.star")["particles"]) == wanted["refine"]["kept"]
    assert_holds(pd.read_csv(exported / "fsc.csv")["fsc"].tolist(), wanted["fsc"], 1e-4)
    for name, about in wanted["volumes"].items():
        volume = mrcfile.read(exported / name)
        assert (list(volume.shape), volume.std()) == (about["shape"], pytest.approx(about["std"], rel=1e-4))


def test_the_classes_labels_and_audit_answers_of_the_cells_are_there(cells, expected):
    wanted = expected["cells"]
    assert cells.ids == wanted["images"]
    assert_holds(cells.get("state")["settings"], wanted["settings"])
    assert_holds(cells.get(f"{cells.base}/summary"), wanted["summary"])
    assert_holds(cells.get(f"{cells.base}/assessment"), wanted["assessment"])
    assert cells.get(f"{cells.base}/queue", audit=True) == []
    folder = cells.export()
    assert rows(folder / "labels.csv", ["image", "label", "role"]) == wanted["labels"]
    assert rows(folder / "classes.csv", ["image", "label"]) == wanted["sorted"]


def test_the_map_of_the_cells_shows_all_but_the_audit(cells, expected):
    """The layout is not stored but made again, so only its totals must agree."""
    found, wanted = (
        cells.get(f"{cells.base}/map/{cells.get(f'{cells.base}/layout')}"),
        expected["cells"]["map"],
    )
    for name in ("labelled", "predicted"):
        assert pd.DataFrame(found[name]).sum().tolist() == wanted[name]


@pytest.mark.parametrize("name", ["micrographs", "cells"])
def test_the_history_can_be_undone_and_redone(name, tmp_path_factory, expected):
    with closing(open_copy(name, tmp_path_factory)) as client:
        history, settings = expected[name]["history"], client.get("state")["settings"]
        assert [client.post("undo")["title"] for _ in history] == history
        assert [client.post("redo")["title"] for _ in history] == history[::-1]
        assert client.get("state")["settings"] == settings


def test_in_its_own_folder_an_image_with_a_new_time_loses_its_fit(tmp_path_factory):
    folder = copy_of("micrographs", tmp_path_factory)
    with closing(sqlite3.connect(folder / "picksort-project" / "project.sqlite")) as connection:
        for name, stamp in connection.execute("SELECT name, stamp FROM images WHERE id != 2"):
            time = int(stamp.split()[0].split(":")[1])
            os.utime(folder / name.decode(), ns=(time, time))
    with closing(Client(folder)) as client:
        assert (list(client.get("clean/ctf")["fits"]), client.get("images")["notes"]) == (["1", "3"], [])


def test_a_copy_says_what_it_assumed_and_then_follows_content(tmp_path_factory):
    folder = copy_of("micrographs", tmp_path_factory)
    with closing(Client(folder)) as client:
        assert "Kept the results of 3 images" in client.get("images")["notes"][-1]
    shutil.copy2(folder / "m0.mrc", folder / "m2.mrc")
    with closing(Client(folder)) as client:
        assert (list(client.get("clean/ctf")["fits"]), client.get("images")["notes"]) == (["1", "2"], [])


@pytest.mark.parametrize(
    "pattern",
    ["pickers/*.safetensors", "rounds/*/classes.mrcs", "maps/*/half1.mrc", "stacks/*/stacks/m2.mrcs"],
)
def test_a_damaged_result_is_named_left_untouched_and_not_exported(pattern, tmp_path_factory):
    project = copy_of("micrographs", tmp_path_factory) / "picksort-project"
    [file] = project.glob(pattern)
    file.write_bytes(content := file.read_bytes()[:-64] + bytes(range(64)))
    with closing(Client(project.parent)) as client:
        client.post("exports")
        error = client.wait("export", "failed").error
        assert f"{file.relative_to(project).as_posix()} is damaged" in error
        assert client.get("state")["damage"] == [error]
    assert (file.read_bytes(), list(project.glob("exports/*"))) == (content, [])


def test_a_read_only_project_is_shown_whole_and_never_written(tmp_path_factory, expected, monkeypatch):
    project = copy_of("micrographs", tmp_path_factory) / "picksort-project"
    before = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
    # File modes do not bind root, as whom tests often run.
    monkeypatch.setattr("os.access", lambda _, mode: mode != os.W_OK)
    with closing(Client(project.parent)) as client:
        assert client.get("state")["read_only"]
        assert_holds(client.get("clean/ctf"), expected["micrographs"]["ctf"])
        for path, body in {"pick/diameter": {"diameter": 40}, "undo": {}, "exports": {}}.items():
            assert "read-only, so that was not saved" in client.refused(path, **body)
    assert {path: path.read_bytes() for path in project.rglob("*") if path.is_file()} == before


def renamed(project, new_name, tmp_path_factory):
    """A project as if each of its files had had ``new_name(name)`` from the start."""
    folder = copy_of(project, tmp_path_factory)
    with closing(sqlite3.connect(folder / "picksort-project" / "project.sqlite")) as connection, connection:
        for number, name in connection.execute("SELECT id, name FROM images").fetchall():
            file = (folder / name.decode()).rename(folder / new_name(name.decode()))
            connection.execute("UPDATE images SET name = ? WHERE id = ?", (file.name.encode(), number))
    return folder


def test_a_file_with_marks_stays_though_a_folder_now_leaves_it_out(tmp_path_factory, expected):
    folder = renamed("micrographs", lambda name: name.replace("m2", "m0_noDW"), tmp_path_factory)
    assert len(open_images(folder).refs) == 2
    with closing(Client(folder)) as client:
        assert client.ids == {"m0.mrc": 1, "m1.mrc": 2, "m0_noDW.mrc": 3}
        assert client.changed("classes") is None
        client.post("clean/ctf/exclude", images=expected["micrographs"]["excluded"], excluded=False)
        assert client.get("pick")["counts"] == expected["micrographs"]["picking"]["counts"]


def test_files_of_planes_keep_their_labels_until_the_user_joins_them(tmp_path_factory, expected):
    folder = renamed("cells", lambda name: f"c{name[1]}_z0{name[2]}.png", tmp_path_factory)
    assert len(open_images(folder).refs) == 5
    with closing(Client(folder)) as client:
        assert_holds(client.get(f"{measure_again(client)}/summary"), expected["cells"]["summary"])
        assert "48 files look like the planes" in client.get("images")["notes"][0]
        client.post("images/stacks", z="max")
        assert len(client.ids) == 5
        client.post("undo")
        client.look()
        assert len(client.ids) == 48
