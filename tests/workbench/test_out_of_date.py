"""Results say when, and why, they no longer follow from the project. Most tests start from a released project."""

import shutil
from html import unescape
from pathlib import Path

import pytest

from picksort.workbench.out_of_date import RESULTS

PROJECT = Path(__file__).parents[1] / "released" / "0.1.0" / "projects" / "micrographs"


@pytest.fixture
def client(connect, folder):
    """A project whose picks, fits, classes and map are current."""
    return connect(shutil.copytree(PROJECT, folder))


def stale(client):
    found = {name: client.changed(name) for name in RESULTS.keys() - {"picker"}}
    return {name: inputs for name, inputs in found.items() if inputs is not None}


@pytest.mark.parametrize(
    ("path", "body", "changed", "results"),
    [
        ("clean/optics", {"pixel_size": 4.8}, ["pixel_size"], ["ctf", "classes", "map"]),
        ("clean/optics", {"voltage_kv": 200}, ["optics"], ["ctf", "classes", "map"]),
        ("clean/ctf/exclude", {"images": [1], "excluded": True}, ["left_out"], ["classes", "map"]),
        ("clean/ctf/drop", {}, ["ctfs"], ["classes", "map"]),
        ("pick/threshold", {"threshold": 0.7}, ["picks"], ["classes", "map"]),
        ("pick/images/1/mark", {"x": 9, "y": 9, "label": "junk"}, ["picks"], ["classes", "map"]),
        ("clean/rounds/423a3af46706/verdict", {"classes": [1, 2, 3, 4], "keep": True}, ["kept"], ["map"]),
    ],
)
def test_a_change_reaches_just_the_results_made_from_it_until_it_is_undone(
    client, path, body, changed, results
):
    assert stale(client) == {}
    client.post(path, **body)
    assert stale(client) == dict.fromkeys(results, changed)
    client.post("undo")
    assert stale(client) == {}


def test_the_page_the_export_and_the_report_use_the_same_words(client):
    client.post("clean/optics", pixel_size=4.8, cs_mm=2.0)
    text = client.get("results/classes")["text"]
    assert text == "The 2D classes are out of date, because the pixel size and the optics changed."
    assert client.get("results/map")["text"] == f"The map is out of date. {text}"
    result = client.run("exports", "export").result
    assert text in result["notes"]
    assert text in unescape(Path(result["folder"], "report.html").read_text("utf-8"))


def test_a_copy_changes_nothing_but_a_swapped_image_does(client, connect, folder, tmp_path):
    client.close()
    copy = connect(shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile))
    assert stale(copy) == {}
    shutil.copy2(folder / "m0.mrc", folder / "m2.mrc")
    swapped = connect(folder)
    swapped.run("pick/resume", "pick")
    assert stale(swapped) == {"ctf": [], "classes": ["images", "ctfs"], "map": ["images", "ctfs"]}


def test_the_button_brings_a_result_up_to_date(client):
    client.post("clean/optics", pixel_size=4.8)
    client.update("map")
    assert stale(client) == {"map": ["kept"]}
    assert client.changed("picker") == ["unnamed"]
    client.update("picker")
    assert (client.changed("picker"), client.changed("classes")) == (None, ["picks"])


def test_an_edit_during_a_job_leaves_its_result_out_of_date(client):
    def edit_once_it_has_begun(stage, done, total):
        if stage != "Starting":
            client.post("pick/images/1/mark", x=9, y=9, label="junk")

    client.session.bench.training.train("correlation", edit_once_it_has_begun)
    assert client.changed("picker") == ["marks"]


def test_picks_of_a_size_in_angstroms_follow_the_pixel_size(client):
    client.post("pick/diameter", diameter="160A")
    client.run("pick/train", "pick", method="blob")
    before = client.get("pick/images/3")["picks"]
    client.post("clean/optics", pixel_size=4.0)
    assert client.changed("picks") == ["pixel_size"]
    client.update("picks")
    assert client.changed("picks") is None
    assert client.get("pick/images/3")["picks"] not in (before, [[], [], []])


def test_optics_that_were_corrected_in_the_earlier_release_are_not_overlooked(client, connect, folder):
    facts = client.session.bench.store.facts
    client.post("clean/optics", pixel_size=4.8)
    facts.amend("clean", {name: own for name, own in facts.setting("clean").items() if name != "inputs"})
    client.close()
    assert connect(folder).changed("classes") == ["unnamed"]


def test_undo_says_where_it_acted(client):
    client.post("pick/images/3/mark", x=9.5, y=20, label="junk")
    answer = client.post("undo")
    assert answer["message"] == "Undone: mark junk, on m2.mrc."
    assert answer["place"] == {"step": "pick", "view": None, "image": 3, "spot": [9.5, 20]}
    assert [client.post("undo")["place"]["step"] for _ in range(2)] == ["3d", "clean"]
